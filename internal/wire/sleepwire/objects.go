// Package sleepwire defines what the controller, the node agent and the runsc wrapper agree on to save and restore
// sandboxes.
package sleepwire

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/paddock-sandbox/paddock/api"
)

const (
	// AnnotationHint tells the wrapper which pods to handle. It grants nothing: at most it makes its own pod wait for a
	// Ticket. It has the prefix dev.gvisor. because only such annotations are passed to the runtime.
	AnnotationHint = "dev.gvisor.paddock.sleep"
	// HintSavable marks a pod that starts cold and whose memory can be saved.
	HintSavable = "savable"
	// HintRestore marks a pod that is also savable, and runs nothing until it has a Ticket.
	HintRestore = "restore"
	// AnnotationRunsc on such a pod is the digest of the runsc that saved the memory, for a node that has several.
	AnnotationRunsc = "dev.gvisor.paddock.runsc"

	// AnnotationFolders marks a pod whose guest serves guestwire.SavePort, and so ignores SIGTERM. Its value
	// lists, with commas between them, the keys of the folders that the guest keeps. The key of a
	// whole emptyDir is the volume's name.
	AnnotationFolders = api.PaddockPrefix + "folders"
	// AnnotationDismissed on a pod that is being deleted tells the node agent that nothing in it is left to save.
	AnnotationDismissed = api.PaddockPrefix + "dismissed"

	// AnnotationRestore on a pod names the SandboxSnapshot that it asks to start from. With HintRestore the
	// pod takes over the memory too. Without it, the guest waits for the files.
	AnnotationRestore = api.PaddockPrefix + "restore-from"
	// AnnotationFenceCheck on such a pod is egress's address. It is set if the fence check must pass before the
	// restore.
	AnnotationFenceCheck = api.PaddockPrefix + "fence-check"
	// ConditionRestored is that pod's readiness gate, which the node agent sets. While it is Unknown, its reason says
	// what is blocking the restore. False is final, and has one of three reasons: api.ReasonMemoryLost if another pod
	// can still restore the files, api.ReasonFilesLost if nothing in the snapshot can be restored, or
	// ReasonInterrupted.
	ConditionRestored = api.PaddockPrefix + "restored"
	// ReasonInterrupted means that the pod was stopped before anything ran in it, so the snapshot can still be used.
	ReasonInterrupted = "Interrupted"

	// AnnotationUrgent on a SandboxSnapshot lets it skip the node's queue of saves. It is set for a quarantine, where
	// hostile code keeps running until the save begins, and for a pod that is being evicted.
	AnnotationUrgent = api.PaddockPrefix + "urgent"
	// LabelNode on a SandboxSnapshot lets each node watch only those that it keeps or is to take over.
	// Its value is NodeLabel's.
	LabelNode = api.PaddockPrefix + "node"
)

// NodeLabel turns a node's name, which may be too long for a label, into a value of LabelNode.
func NodeLabel(node string) string {
	sum := sha256.Sum256([]byte(node))
	return hex.EncodeToString(sum[:12])
}
