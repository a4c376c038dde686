package ownership

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// Ours limits a list or watch to what the controller has made.
func Ours(options *metav1.ListOptions) { options.LabelSelector = api.LabelSandbox + "=true" }

// AddressedPods limits a list or watch to sandbox pods that have an IP address. This filters out most of the updates
// that a pod gets while it starts.
func AddressedPods(options *metav1.ListOptions) {
	Ours(options)
	options.FieldSelector = "status.podIP!="
}

// NoSpares leaves out the Sandboxes that wait in a pool.
func NoSpares(options *metav1.ListOptions) { options.LabelSelector = "!" + api.LabelPoolHash }
