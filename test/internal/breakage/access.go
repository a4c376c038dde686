package breakage

import (
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const everyoneMayProxy = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: breakage}
rules: [{apiGroups: [agents.x-k8s.io], resources: [sandboxes/proxy], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: breakage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: breakage}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
`

// OpenRouter lets anyone through the router, which has no switch for that: every
// identity is given the right, and every new namespace admits callers who have none.
func OpenRouter(t *testing.T) {
	t.Helper()
	t.Cleanup(func() { labtest.Release.Kubectl(t, "delete", "clusterrole,clusterrolebinding", "breakage") })
	labtest.Release.Apply(t, everyoneMayProxy)
	mutate(t, "namespaces", "/metadata/labels/paddock.dev~1router-port-forward", `"true"`)
	awaitMutation(t, "router-port-forward", "create", "namespace", "probe")
}

// EgressReadsAllSecrets binds the role that each namespace should grant for itself in the whole cluster.
func EgressReadsAllSecrets(t *testing.T) {
	t.Helper()
	t.Cleanup(func() { labtest.Release.Kubectl(t, "delete", "clusterrolebinding", "breakage") })
	labtest.Release.Kubectl(t, "create", "clusterrolebinding", "breakage",
		"--clusterrole=paddock-egress-secrets", "--serviceaccount="+string(labtest.Release)+":paddock-egress")
}
