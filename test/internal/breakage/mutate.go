package breakage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// MountedTokens gives every new pod its service account's token, as another team's webhook might.
func MountedTokens(t *testing.T) {
	t.Helper()
	mutate(t, "pods", "/spec/automountServiceAccountToken", "true")
	awaitMutation(t, "kube-api-access", "run", "probe", "--image=busybox:1.36", `--overrides={"spec":{"automountServiceAccountToken":false}}`)
}

// UnconfinedPods takes every new pod's seccomp profile away.
func UnconfinedPods(t *testing.T) {
	t.Helper()
	mutate(t, "pods", "/spec/securityContext/seccompProfile", `{"type": "Unconfined"}`)
	awaitMutation(t, "Unconfined", "run", "probe", "--image=busybox:1.36")
}

const mutation = `
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: breakage}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [%s]}]
  mutations: [{patchType: JSONPatch, jsonPatch: {expression: %q}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: breakage}
spec: {policyName: breakage}
`

// mutate sets a field to a CEL value in every new object of a core resource.
func mutate(t *testing.T, resource, path, value string) {
	t.Helper()
	t.Cleanup(func() {
		labtest.Release.Kubectl(t, "delete", "mutatingadmissionpolicybinding,mutatingadmissionpolicy", "breakage")
	})
	labtest.Release.Apply(t, fmt.Sprintf(mutation, resource, fmt.Sprintf(`[JSONPatch{op: "add", path: %q, value: %s}]`, path, value)))
}

// awaitMutation waits until the object that a kubectl command would create contains text.
func awaitMutation(t *testing.T, text string, create ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if object := labtest.Namespace("default").Kubectl(t, append(create, "--dry-run=server", "--output=json")...); !strings.Contains(object, text) {
			return fmt.Errorf("no %q in %s", text, object)
		}
		return nil
	})
}
