// Package podname names sandboxes' pods on clusters where a pod cannot safely have its Sandbox's name.
//
// The network policy agent of AWS's CNI takes a pod's name, less the part after its last dash, for its identity, and gives
// a pod the rules of every other with that identity. The pods of sandbox-claim-a and sandbox-claim-b would so share their
// rules, whatever their policies.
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

// Needed reports whether a cluster has that agent's kind.
func Needed(kinds meta.RESTMapper) (bool, error) {
	_, err := kinds.RESTMapping(schema.GroupKind{Group: "networking.k8s.aws", Kind: "PolicyEndpoint"})
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// Unique returns a name whose identity is a Sandbox's alone. It ends with part of the UID, which nobody can choose.
func Unique(sandbox metav1.Object) string {
	uid, name := string(sandbox.GetUID()), sandbox.GetName()
	end := "-" + uid[strings.LastIndexByte(uid, '-')+1:] + "-0"
	return strings.TrimRight(name[:min(len(name), validation.DNS1123SubdomainMaxLength-len(end))], ".") + end
}

// Sandbox undoes Unique, and leaves other names as they are.
func Sandbox(pod string) string { return suffix.ReplaceAllString(pod, "") }
