package lifecycle

import (
	"fmt"
	"strings"

	"github.com/paddock-sandbox/paddock/api"
)

// considerSleep lets an idle sandbox fall asleep, unless that would lose work.
//
// This cannot race with a request. Routers extend a Sandbox's active-until annotation before they forward requests. The
// decision to sleep is a conditional write of the status, and nothing stops until that is stored. So either a router's
// write comes first and the status write conflicts, or the router sees the decision and holds its requests.
func (s *step) considerSleep(pod *Pod) {
	level, why := pod.Ability.Level(s.facts.Mode)
	activity, keepsAll := s.facts.Activity, s.facts.Mode == "" || s.facts.Crowded
	switch {
	case level == LevelNone:
		s.KeptAwake = Note{api.ReasonUnsavable, why + " To let it sleep with less, set its policy's suspendMode."}
	case s.untilNextSave() > 0:
		s.KeptAwake, s.Wait = Note{api.ReasonUnsavable, s.Files.Message}, s.untilNextSave()
	case s.facts.GuestSilent != "":
		s.KeptAwake = Note{api.ReasonBusy, "The guest does not say what the sandbox is doing: " + s.facts.GuestSilent}
	case activity == nil && pod.Ability.WhyNotFiles == "":
		// WhyNotFiles is empty only if the pod has a guest that can be asked about its activity.
		s.KeptAwake, s.Action = s.facts.Stored.KeptAwake, AskActivity
	case activity != nil && activity.Busy:
		s.KeptAwake = Note{api.ReasonBusy, "The sandbox has no requests, but it is computing."}
	case activity != nil && activity.Processes > 0 && level == LevelFiles && keepsAll:
		s.KeptAwake = Note{api.ReasonProcessesRunning, fmt.Sprintf(
			"Sleep would end its processes (%.200q). %s End them, or set its policy's suspendMode to Files.",
			strings.Join(activity.Commands, ", "), why)}
	case activity != nil && len(activity.Execs) > 0 && level == LevelMemory:
		s.KeptAwake = Note{api.ReasonProcessesRunning, fmt.Sprintf(
			"Sleep would end the processes that kubectl exec or a hook started (%.200q), because gVisor does not restore those. "+
				"End them, or start them with paddock exec.", strings.Join(activity.Execs, ", "))}
	case activity != nil && activity.UnkeptFile != "" && level == LevelFiles && keepsAll:
		s.KeptAwake = Note{api.ReasonUnsavable, fmt.Sprintf(
			"Sleep would lose the files outside its volumes and its work folder, such as %.200q. %s "+
				"To accept that, set its policy's suspendMode to Files.",
			activity.UnkeptFile, why)}
	default:
		s.Action = Nothing
		s.stop(pod, api.PhaseFallingAsleep)
	}
}
