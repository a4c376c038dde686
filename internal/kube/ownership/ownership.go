// Package ownership tells from a Sandbox's controlling owner whether it is a spare, claimed or bare. Owners are matched
// by group and kind only, because stored owner references may name either API version.
package ownership

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

// Pool returns the pool that holds an unclaimed Sandbox, or nil.
func Pool(sandbox metav1.Object) *metav1.OwnerReference {
	return controller(sandbox, extensions.GroupVersion.Group, "SandboxWarmPool")
}

// Claim returns the claim that holds a Sandbox, or nil.
func Claim(sandbox metav1.Object) *metav1.OwnerReference {
	return controller(sandbox, extensions.GroupVersion.Group, "SandboxClaim")
}

// Bare reports whether a Sandbox belongs to neither a pool nor a claim.
func Bare(sandbox metav1.Object) bool {
	return Pool(sandbox) == nil && Claim(sandbox) == nil
}

// Sandbox returns the Sandbox that controls a pod, Service or volume, or nil.
func Sandbox(child metav1.Object) *metav1.OwnerReference {
	return controller(child, agents.GroupVersion.Group, "Sandbox")
}

// AliasOf returns the name of the Sandbox that an alias stands for, or "" for
// a real Sandbox. An alias has no containers, so a running Sandbox cannot be
// turned into one by annotating it.
func AliasOf(sandbox *agents.Sandbox) string {
	if Claim(sandbox) == nil || len(sandbox.Spec.PodTemplate.Spec.Containers) > 0 {
		return ""
	}
	return sandbox.Annotations[api.AnnotationAliasOf]
}

func controller(object metav1.Object, group, kind string) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.Kind != kind {
		return nil
	}
	if ownerGroup, _, _ := strings.Cut(owner.APIVersion, "/"); ownerGroup != group {
		return nil
	}
	return owner
}
