package doctor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/admin/doctor"
	"github.com/paddock-sandbox/paddock/internal/admin/tenant"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// troubled is a cluster in which nothing runs, so the test writes the statuses itself.
const troubled = `
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: gvisor}, handler: runsc}
---
{apiVersion: v1, kind: Node, metadata: {name: plain, labels: {paddock.dev/installer: failed}, annotations: {paddock.dev/installer-message: it was rolled back}},
  status: {runtimeHandlers: [{name: runc}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: cilium-config, namespace: kube-system}, data: {kube-proxy-replacement: "true"}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: wide, namespace: agent-red}, spec: {podSelector: {}, ingress: [{}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: harmless, namespace: default}, spec: {podSelector: {}, ingress: [{}]}}
---
{apiVersion: cilium.io/v2, kind: CiliumClusterwideNetworkPolicy, metadata: {name: dns}, spec: {egress: [{toEntities: [cluster]}],
  endpointSelector: {matchLabels: {"k8s:io.cilium.k8s.namespace.labels.paddock.dev/tenant": red}}}}
---
{apiVersion: cilium.io/v2, kind: CiliumClusterwideNetworkPolicy, metadata: {name: harmless}, spec: {egress: [{toEntities: [cluster]}],
  endpointSelector: {matchLabels: {"reserved:health": ""}}}}
---
{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxWarmPool, metadata: {name: orphan, namespace: default}, spec: {replicas: 1, sandboxTemplateRef: {name: gone}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: agent-bare, labels: {paddock.dev/tenant: bare}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: agent-sudo, labels: {paddock.dev/tenant: sudo, pod-security.kubernetes.io/enforce: baseline}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: agent-red, namespace: default, labels: {paddock.dev/tenant: red}},
  spec: {project: default, destination: {name: in-cluster, namespace: agent-red}}, status: {sync: {status: OutOfSync}, health: {status: Healthy}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: harmless, namespace: default},
  spec: {project: default, destination: {name: in-cluster, namespace: default}}, status: {sync: {status: OutOfSync}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: harmless-paddock, namespace: default},
  spec: {project: default, destination: {name: in-cluster, namespace: kube-public}}, status: {sync: {status: Synced}, health: {status: Healthy}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: harmless-spoke, namespace: default},
  spec: {project: default, destination: {name: spoke, namespace: kube-public}}, status: {sync: {status: OutOfSync}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: narrow, namespace: agent-red},
  spec: {podSelector: {matchLabels: {app: a}}, ingress: [{from: [{podSelector: {}}]}]}}
`

func TestFindingsNameTheirCauseAndFix(t *testing.T) {
	const release = "kube-public"
	cluster := testenv.Start(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	examine := func(namespace string, wants ...string) {
		t.Helper()
		report, err := doctor.Examine(t.Context(), doctor.Options{Kube: cluster.Client, Router: routerconn.Options{Namespace: namespace}, NoProbe: true})
		must(err)
		var lines []string
		for _, f := range report.Findings {
			lines = append(lines, fmt.Sprintf("%s %s: %s %s", f.Status, f.Check, f.Message, f.Fix))
			if (f.Status == doctor.Failed || f.Status == doctor.Warning) && f.Fix == "" || strings.Contains(f.Message, "harmless") ||
				strings.Contains(f.Message, "tenant-") || strings.Contains(f.Message, "tenant root") {
				t.Errorf("a finding has no fix, or blames the innocent: %+v", f)
			}
		}
		for _, want := range wants {
			if report.Healthy || !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, want) }) {
				t.Errorf("healthy=%v, and no %q in:\n%s", report.Healthy, want, strings.Join(lines, "\n"))
			}
		}
	}
	examine(release, "ok crds", "failed components: The namespace kube-public has no controller", "skipped claim", "ok argocd: Argo CD is not")

	must(cluster.InstallCRDs(testenv.ArgoCD, testenv.Cilium))
	must(cluster.InstallFromChart(release, "charts/controller/templates/deployment.yaml", "charts/node/templates/daemonset.yaml"))
	examine("default", "pass --router-namespace kube-public")
	examine(release, "failed runtimes: The RuntimeClass gvisor does not exist", "failed components: paddock-controller has 0 of 2")

	controller := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: release, Name: "paddock-controller"}}
	must(cluster.Client.Status().Patch(t.Context(), controller, client.RawPatch("application/merge-patch+json",
		[]byte(`{"status": {"observedGeneration": 1, "replicas": 3, "updatedReplicas": 1, "readyReplicas": 2, "availableReplicas": 2}}`))))

	red, err := tenant.Request{Name: "red"}.Render()
	must(err)
	must(tenant.Create(t.Context(), cluster.Client, red))
	rooted, err := tenant.Request{Name: "root", AllowRoot: new(true)}.Render()
	must(err)
	must(tenant.Create(t.Context(), cluster.Client, rooted))
	for document := range strings.SplitSeq(troubled, "---") {
		var object unstructured.Unstructured
		must(yaml.Unmarshal([]byte(document), &object.Object))
		must(cluster.Client.Create(t.Context(), &object))
		if object.GetKind() == "Node" {
			examine(release, "warning runtimes: No ready node takes pods")
			must(cluster.Client.Patch(t.Context(), &object, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"taints": null}}`))))
		}
	}
	examine(release,
		"warning components: paddock-controller has 2 of 2 replicas ready. Its rollout has not finished",
		"lack its handler runsc: plain",
		"failed installer: Node plain: The installer has failed: it was rolled back",
		"Sandboxes may not reach egress. Set socketLB.hostNamespaceOnly=true", "warning cilium: Each sandbox's labels",
		"warning profiles: No ready node agent keeps the seccomp files on plain",
		"warning files: Files cannot be saved on plain",
		"failed admission: Admission accepts",
		"failed policies: The NetworkPolicy agent-red/wide",
		"failed policies: The CiliumClusterwideNetworkPolicy dns",
		"failed pools: The pool default/orphan has 0 of 1 spares ready. Its template gone",
		"warning pools: The pool agent-red/python-sandbox-pool",
		"failed tenants: The tenant bare does not enforce", "failed tenants: The tenant bare lacks a quota", "failed tenants: The tenant bare has no default deny",
		"warning tenants: The tenant sudo enforces only baseline",
		"failed tenants: The NetworkPolicy agent-red/wide", "warning tenants: The NetworkPolicy agent-red/narrow",
		"failed argocd: The Application default/agent-red is OutOfSync and Healthy",
	)
}
