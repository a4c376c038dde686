package ownership

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// Ours limits a list or watch to what the controller has made.
func Ours(options *metav1.ListOptions) { options.LabelSelector = api.LabelSandbox + "=true" }

// AddressedPods limits it to sandboxes' pods that have an address, which leaves out most events of a start.
func AddressedPods(options *metav1.ListOptions) {
	Ours(options)
	options.FieldSelector = "status.podIP!="
}

// NoSpares leaves out the Sandboxes that wait in a pool.
func NoSpares(options *metav1.ListOptions) { options.LabelSelector = "!" + api.LabelPoolHash }
