package lifecycle

import (
	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// Level is how much of a sandbox is kept.
type Level int

// Values of Level.
const (
	// LevelNone means that the sandbox cannot be saved as its policy asks, and so must not be stopped.
	LevelNone Level = iota
	// LevelVolumes means that the pod may be stopped with nothing saved.
	LevelVolumes
	LevelFiles
	LevelMemory
)

// Ability says what can be saved of a pod. Each WhyNot field is empty if that level is possible.
type Ability struct {
	WhyNotMemory, WhyNotFiles string
	// HasGuest means that the Sandbox asks for Paddock's guest.
	HasGuest bool
}

// Level returns how much of the pod is kept under a policy's suspendMode, and the reason that more is not.
func (a Ability) Level(mode v1alpha1.SuspendMode) (Level, string) {
	switch {
	case mode == v1alpha1.SuspendVolumes:
		return LevelVolumes, api.SavableByChoice(api.ReasonVolumes)
	case mode != v1alpha1.SuspendFiles && a.WhyNotMemory == "":
		return LevelMemory, ""
	case mode == v1alpha1.SuspendMemory:
		return LevelNone, "The policy's suspendMode is Memory. " + a.WhyNotMemory
	case a.WhyNotFiles != "":
		return LevelNone, a.WhyNotFiles
	case mode == v1alpha1.SuspendFiles:
		return LevelFiles, api.SavableByChoice(api.ReasonFiles)
	default:
		return LevelFiles, a.WhyNotMemory
	}
}

// SuspendLevel is Level for a suspension. In agent-sandbox's API, suspending just stops the pod. A sandbox with no
// guest is treated the same way, unless its policy sets a suspendMode.
func (a Ability) SuspendLevel(mode v1alpha1.SuspendMode) (Level, string) {
	level, why := a.Level(mode)
	if level == LevelNone && mode == "" && !a.HasGuest {
		return LevelVolumes, why
	}
	return level, why
}

// Savable returns the Savable condition.
func (a Ability) Savable(mode v1alpha1.SuspendMode) Note {
	level, why := a.SuspendLevel(mode)
	reasons := [...]string{
		LevelNone: api.ReasonUnsavable, LevelVolumes: api.ReasonVolumes, LevelFiles: api.ReasonFiles, LevelMemory: api.ReasonMemory,
	}
	return Note{reasons[level], why}
}
