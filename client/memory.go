package client

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

// Memory says what became of a sandbox's processes, and of its files outside PersistentVolumeClaims.
type Memory struct {
	// Kept is true if both were kept. If that leaves out processes from `kubectl exec`, Message is api.MessageExecsEnded.
	Kept bool
	// FilesKept is true if the files were kept, with or without the processes.
	FilesKept bool
	// Reason and Message say why; package api lists the reasons. Both are empty for a sandbox that has never stopped.
	Reason, Message string
}

// memoryOf reads the conditions of a sandbox that has stopped, now or earlier.
func memoryOf(conditions []metav1.Condition) Memory {
	memory := sandboxstate.Condition(conditions, api.ConditionMemoryKept)
	switch files := sandboxstate.Condition(conditions, api.ConditionFilesKept); {
	case files.Status == metav1.ConditionFalse:
		return Memory{Reason: files.Reason, Message: files.Message}
	case memory.Reason == "":
		return Memory{Reason: api.ReasonVolumesOnly, Message: "The controller reports nothing saved."}
	default:
		kept := memory.Status == metav1.ConditionTrue
		filesKept := kept || files.Status == metav1.ConditionTrue
		return Memory{Kept: kept, FilesKept: filesKept, Reason: memory.Reason, Message: memory.Message}
	}
}

// isRestoring is true until the controller knows what a sandbox has got back.
func isRestoring(conditions []metav1.Condition) bool {
	return meta.IsStatusConditionPresentAndEqual(conditions, api.ConditionMemoryKept, metav1.ConditionUnknown) ||
		meta.IsStatusConditionPresentAndEqual(conditions, api.ConditionFilesKept, metav1.ConditionUnknown)
}
