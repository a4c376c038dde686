// Package podname names sandboxes' pods on clusters where a pod cannot safely have its Sandbox's name.
//
// The network policy agent of AWS's CNI identifies a pod by its name up to the last dash, and applies the same rules to
// all pods that have the same identity. The pods sandbox-claim-a and sandbox-claim-b would therefore share their rules,
// whatever their policies say.
package podname

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

var suffix = regexp.MustCompile(`-[0-9a-f]{12}-0$`)

// Needed reports whether a cluster needs unique pod names, which it does if it serves that agent's PolicyEndpoint kind.
func Needed(kinds meta.RESTMapper) (bool, error) {
	_, err := kinds.RESTMapping(schema.GroupKind{Group: "networking.k8s.aws", Kind: "PolicyEndpoint"})
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// Unique returns a pod name whose identity, as that agent computes it, is shared with no other Sandbox. The name
// includes part of the Sandbox's UID, which no user can choose.
func Unique(sandbox metav1.Object) string {
	uid, name := string(sandbox.GetUID()), sandbox.GetName()
	end := "-" + uid[strings.LastIndexByte(uid, '-')+1:] + "-0"
	return strings.TrimRight(name[:min(len(name), validation.DNS1123SubdomainMaxLength-len(end))], ".") + end
}

// Sandbox undoes Unique, and leaves other names as they are.
func Sandbox(pod string) string { return suffix.ReplaceAllString(pod, "") }
