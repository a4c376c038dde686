// Package sleepwire is what the controller, node and the runsc wrapper agree on to save and restore sandboxes.
package sleepwire

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/paddock-sandbox/paddock/api"
)

const (
	// AnnotationHint tells the wrapper which pods to look after. The most that it can do is make
	// its own pod wait for a Ticket. Only keys under dev.gvisor. reach the runtime.
	AnnotationHint = "dev.gvisor.paddock.sleep"
	// HintSavable marks a pod that starts cold and keeps all its files inside gVisor.
	HintSavable = "savable"
	// HintRestore marks a pod that is also savable, and runs nothing until it has a Ticket.
	HintRestore = "restore"

	// AnnotationRestore on a pod names the SandboxSnapshot that it asks to start from.
	AnnotationRestore = api.PaddockPrefix + "restore-from"
	// AnnotationFenceCheck on such a pod is the address of egress, if the fence must be proved first.
	AnnotationFenceCheck = api.PaddockPrefix + "fence-check"
	// ConditionRestored is that pod's readiness gate, which node sets. False is final.
	// Unknown names, in its reason, what holds the restore back.
	ConditionRestored = api.PaddockPrefix + "restored"

	// AnnotationUrgent on a SandboxSnapshot lets it pass the node's queue. Its pod runs hostile code until the save begins.
	AnnotationUrgent = api.PaddockPrefix + "urgent"
	// LabelNode on a SandboxSnapshot lets each node watch only its own. Its value is NodeLabel's.
	LabelNode = api.PaddockPrefix + "node"
)

// NodeLabel turns a node's name, which may be too long for a label, into a value of LabelNode.
func NodeLabel(node string) string {
	sum := sha256.Sum256([]byte(node))
	return hex.EncodeToString(sum[:12])
}
