package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	askDoctor = "Run `paddock doctor`."
	wait      = "Wait. If this lasts over a minute, run `paddock doctor`."
	// place is a placeholder in the advice below. It is replaced with "NAME -n NAMESPACE".
	place = "PLACE"
	// namespaceMark is a placeholder that is replaced with the object's namespace.
	namespaceMark = "NAMESPACE"
)

// phaseFixes holds the advice for each phase, for a sandbox that is not stuck.
var phaseFixes = map[api.Phase]string{
	api.PhaseFallingAsleep: "Nothing is wrong. Any command wakes it, as does `paddock resume PLACE`.",
	api.PhaseAsleep:        "Nothing is wrong. Any command wakes it, as does `paddock resume PLACE`.",
	api.PhaseMoving:        "Wait. It is saved and carries on in a new pod, and commands are held until then.",
	api.PhaseSuspending:    "Run `paddock resume PLACE`.",
	api.PhaseSuspended:     "Run `paddock resume PLACE`.",
	api.PhaseQuarantined:   "Look at `paddock alerts PLACE`. An operator can then run `paddock alerts release PLACE`.",
}

// stuckFix is the advice for one Stuck reason. It is shown after the condition's message.
type stuckFix struct {
	// keeping is a fix that keeps the sandbox and its files. replacing is an alternative that deletes the sandbox, so
	// it is offered only if the sandbox has never run.
	keeping, replacing string
}

var stuckFixes = map[string]stuckFix{
	api.ReasonWarmPoolNotFound: {
		"Create the pool; the claim then goes on by itself.",
		"Or choose one of the pools in `paddock top -n NAMESPACE`, and replace this claim: `paddock rm PLACE`.",
	},
	api.ReasonTemplateNotFound: {
		"Create the template; the claim then goes on by itself. `paddock template create --help` shows how.",
		"Or give up with `paddock rm PLACE`.",
	},
	api.ReasonImageUnavailable: {
		"Put the image in its registry, or correct the pull secrets; it then goes on by itself.",
		"If the image's name is wrong, correct the template and replace the claim, which keeps the old one: `paddock rm PLACE`.",
	},
	api.ReasonUnschedulable: {
		"Add a node that fits, or make room on one; it then goes on by itself.",
		"Or lower the template's requests and replace the claim: `paddock rm PLACE`.",
	},
	api.ReasonQuotaExceeded: {
		"Raise the quota, or suspend another sandbox that `paddock ls -n NAMESPACE` shows; it then goes on by itself.",
		"To give up instead, run `paddock rm PLACE`.",
	},
	api.ReasonTooManyAwake: {
		"Suspend or remove another sandbox that `paddock ls -n NAMESPACE` shows, or raise the policy's maxAwake; " +
			"it then goes on by itself.",
		"To give up instead, run `paddock rm PLACE`.",
	},
	api.ReasonNodeLost: {
		keeping: "Bring the node back, and the sandbox carries on. Deleting the node gives up whatever was only there.",
	},
	api.ReasonFenceCheckFailed:    {keeping: askDoctor},
	api.ReasonRuntimeClassMissing: {keeping: askDoctor},
}

// FromConditions explains a claim or a Sandbox that the caller has already read.
func FromConditions(kind string, object client.Object, conditions []metav1.Condition) Explanation {
	phase := api.PhaseOf(conditions)
	cause := sandboxstate.Condition(conditions, api.ConditionReady)
	if stuck := sandboxstate.Condition(conditions, api.ConditionStuck); stuck.Reason != "" && phase != api.PhaseQuarantined {
		cause = stuck
	}
	e := Explanation{
		Kind: kind, Name: object.GetName(), State: sandboxstate.Of(conditions), Phase: phase,
		Reason: cause.Reason, Cause: cause.Message, Notes: notes(conditions),
		notReadySince: sandboxstate.Condition(conditions, api.ConditionReady).LastTransitionTime.Time,
	}
	switch {
	case cause.Reason == "":
		e.Cause, e.Fix = "The controller has not answered.", askDoctor
	case e.State == sandboxstate.Ready:
	case e.State == sandboxstate.Ended:
		e.Fix = "It cannot start again. Make another with `paddock create -n NAMESPACE`."
	case e.State != sandboxstate.Stuck && phaseFixes[phase] != "":
		e.Fix = phaseFixes[phase]
	default:
		e.Fix = fixFor(cause, e.State, mayHoldWork(conditions))
	}
	if e.State == sandboxstate.Suspended {
		e.Cause = "Someone suspended it, and requests don't wake it."
	}
	e.Fix = strings.NewReplacer(place, object.GetName()+" -n "+object.GetNamespace(), namespaceMark, object.GetNamespace()).
		Replace(e.Fix)
	if loss := routerwire.LossOf(conditions); !loss.Time.IsZero() {
		e.Lost = fmt.Sprintf("%s ago: %s", time.Since(loss.Time).Round(time.Second), loss.Message)
	}
	e.KeptAwake = sandboxstate.Condition(conditions, api.ConditionKeptAwake).Message
	return e
}

// mayHoldWork reports whether a sandbox may hold a user's work. It is false only if the sandbox has never run, in which
// case replacing it loses nothing.
func mayHoldWork(conditions []metav1.Condition) bool {
	phase := api.PhaseOf(conditions)
	return (phase != "" && phase != api.PhaseStarting) || sandboxstate.Condition(conditions, api.ConditionMemoryKept).Reason != ""
}

func fixFor(cause metav1.Condition, inState string, mayHoldWork bool) string {
	fix := stuckFixes[cause.Reason]
	// The scheduler uses this phrase for cordoned nodes.
	if cause.Reason == api.ReasonUnschedulable && strings.Contains(cause.Message, "were unschedulable") {
		fix = stuckFix{keeping: "A node is cordoned. Run `kubectl uncordon` on it, or add another; " +
			"the sandbox then goes on by itself. `kubectl get nodes` marks it SchedulingDisabled."}
	}
	switch {
	case fix.keeping == "" && inState == sandboxstate.Starting:
		return wait
	case mayHoldWork:
		return cmp.Or(fix.keeping, "Do as the cause says. It then goes on by itself.") + " Removing the sandbox would lose its files."
	default:
		return strings.TrimSpace(cmp.Or(fix.keeping, "Do as the cause says. It then goes on by itself.") + " " + fix.replacing)
	}
}

// notes lists the other problems that the conditions show. It skips messages that the Lost or KeptAwake condition
// already gives.
func notes(conditions []metav1.Condition) []string {
	notes := []string{}
	told := []string{
		sandboxstate.Condition(conditions, api.ConditionLost).Message,
		sandboxstate.Condition(conditions, api.ConditionKeptAwake).Message,
	}
	for _, c := range conditions {
		lacking := c.Status == metav1.ConditionFalse &&
			slices.Contains([]string{api.ConditionIsolated, api.ConditionMemoryKept, api.ConditionFilesKept}, c.Type)
		if (lacking || c.Type == api.ConditionPolicyMissing) && !slices.Contains(told, c.Message) {
			notes, told = append(notes, c.Reason+": "+c.Message), append(told, c.Message)
		}
	}
	return notes
}
