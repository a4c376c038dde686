package sleepwire

import (
	"encoding/json"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// Each node's agent describes itself in a Lease in the release's namespace. The Lease has the label LabelNode, its
// holderIdentity is the node's name, and the Node owns it. It is never renewed.
const (
	// AnnotationAdvert holds the agent's Advert, as JSON.
	AnnotationAdvert = api.PaddockPrefix + "advert"
	// AnnotationCertificate is the controller's answer: a certificate, in PEM, for the advert's key and the node's
	// name.
	AnnotationCertificate = api.PaddockPrefix + "certificate"
	// AnnotationAuthority is the certificate, in PEM, of the authority that signed it.
	AnnotationAuthority = api.PaddockPrefix + "authority"

	// PeerPort is where agents serve snapshots to each other.
	PeerPort = 8444
)

// Advert says how to reach a node's agent, and what the node can restore.
type Advert struct {
	// WaitingPods means that the agent restores into a pod that was waiting, whose name is not its Sandbox's.
	WaitingPods bool `json:"waitingPods,omitempty"`
	// Address is the IP address of the agent's pod.
	Address string `json:"address"`
	// PublicKey is the agent's Ed25519 key.
	PublicKey []byte `json:"publicKey"`
	// Runtime is empty if the node restores files only.
	Runtime v1alpha1.RestoreRuntime `json:"runtime,omitzero"`
	// KeptRunsc has the digest of each runsc that the installer keeps on the node.
	KeptRunsc []string `json:"keptRunsc,omitempty"`
}

// RuntimeFor returns what the node would restore a snapshot with, given the digest of the runsc that saved it.
func (a Advert) RuntimeFor(runsc string) v1alpha1.RestoreRuntime {
	if slices.Contains(a.KeptRunsc, runsc) {
		a.Runtime.Runsc = runsc
	}
	return a.Runtime
}

// AdvertName returns the name of a node's Lease. A long name loses the prefix instead of being hashed, because the
// chart's admission policy has to compute the same name, and its CEL has no hash function.
func AdvertName(node string) string {
	if name := "paddock-node-" + node; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return node
}

// ReadAdvert returns the node and the Advert in a Lease. ok is false if the Lease's name does not match its holder, or
// if the Advert cannot be parsed.
func ReadAdvert(lease *coordinationv1.Lease) (node string, advert Advert, ok bool) {
	if lease.Spec.HolderIdentity == nil || lease.Name != AdvertName(*lease.Spec.HolderIdentity) {
		return "", Advert{}, false
	}
	err := json.Unmarshal([]byte(lease.Annotations[AnnotationAdvert]), &advert)
	return *lease.Spec.HolderIdentity, advert, err == nil
}
