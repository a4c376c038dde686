package chart_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSupportedValuesRenderAndApply(t *testing.T) {
	file := func(name string) string {
		text, err := os.ReadFile(name)
		check(t, err)
		return string(text)
	}
	for _, c := range []struct{ chart, values, object, holds string }{
		{"paddock", `{}`, "Service elsewhere/sandbox-router-svc", `"port":8080`},
		{"paddock", `httproute: {hostname: s.example.com, parentRef: {name: edge, namespace: gateways, sectionName: https}}`,
			"HTTPRoute elsewhere/paddock-router", `"name":"edge","namespace":"gateways","sectionName":"https"`},
		{"paddock", `{router: {tls: {secretName: cert}}, global: {tracing: {endpoint: "https://c:4318", caConfigMap: ours}}}`, "Deployment elsewhere/paddock-router", `"configMap":{"name":"ours"}`},
		{"paddock", `global: {tracing: {endpoint: "https://c:4318", caConfigMap: ours}}`, "Deployment elsewhere/paddock-controller", `"mountPath":"/etc/paddock/collector"`},
		{"paddock", `{httproute: {parentRef: {name: edge}}, router: {previews: {domain: "p.example.net:8443", sectionName: wild}}}`,
			"HTTPRoute elsewhere/paddock-previews", `"hostnames":["*.p.example.net"]`},
		{"paddock", `{httproute: {parentRef: {name: edge, sectionName: https}}, router: {previews: {domain: p.example.net, sectionName: wild}}}`,
			"HTTPRoute elsewhere/paddock-previews", `"sectionName":"wild"`},
		{"paddock", `httproute: {parentRef: {name: edge}}`, "BackendTLSPolicy elsewhere/paddock-router", `"name":"paddock-router-ca"`},
		{"paddock", `httproute: {parentRef: {name: edge}, timeouts: false, backendTLS: false}`, "HTTPRoute elsewhere/paddock-router",
			`"port":8080,"weight":1}],"matches":[{"path":{"type":"PathPrefix","value":"/"}}]}]`},
		{"paddock", `node: {snapshots: {store: {endpoint: "https://s", bucket: b, secretName: s, role: "arn:aws:iam::1:role/r"}}}`, "DaemonSet elsewhere/paddock-node", `"audience":"sts.amazonaws.com"`},
		{"paddock", file("examples/clusters/eks.yaml"), "RuntimeClass /gvisor", `"paddock.dev/gvisor":"true"`},
		{"paddock", file("examples/clusters/eks.yaml"), "Deployment elsewhere/paddock-controller", `--memory-sleep=true`},
		{"paddock", `{global: {installer: {nodeSelector: {a: b}}}, isolation: {runtimeClasses: {gvisor: {nodeSelector: {c: d}}}}}`, "RuntimeClass /gvisor", `{"c":"d","paddock.dev/gvisor":"true"}`},
		{"paddock", file("examples/clusters/k3s.yaml"), "DaemonSet elsewhere/paddock-node", `--watch-gvisor`},
		{"paddock", `global: {installer: {nodeSelector: {a: b, c: d}, memorySleep: false}}`, "DaemonSet elsewhere/paddock-installer", `"--selector=a=b,c=d","--memory-sleep=false"`},
		{"paddock", `isolation: {runtimeClasses: {kata-qemu-runtime-rs: {create: true}}}`, "RuntimeClass /kata-qemu-runtime-rs", `"handler":"kata-qemu-runtime-rs"`},
		{"paddock", `router: {tls: {secretName: cert}, pathPrefix: /s, trustedGateways: [edge/envoy]}`, "Deployment elsewhere/paddock-router", `"secretName":"cert"`},
		{"paddock", `global: {images: {registry: "r.example.com:5000/p", tag: "1.10", tags: {router: fix}, pullSecrets: [pull]}}`,
			"Deployment elsewhere/paddock-controller", `"r.example.com:5000/p/guest:1.10"`},
		{"paddock", `global: {priorityClassName: high}`, "DaemonSet elsewhere/paddock-node", `"priorityClassName":"high"`},
		{"paddock", `global: {tracing: {endpoint: "http://collector:4318", sampleRatio: 1}}`, "Deployment elsewhere/paddock-router", `"http://collector:4318"`},
		{"paddock", `egress: {nodeSelector: {pool: system}, tolerations: [{key: a, operator: Exists}], podAnnotations: {a: b}, resources: {limits: {cpu: 1.5}},
			affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}}`,
			"Deployment elsewhere/paddock-egress", `"key":"zone"`},
		{"paddock", `node: {podAnnotations: {a: b}, kubeletRoot: /data/kubelet}`, "DaemonSet elsewhere/paddock-node", `"a":"b"`},
		{"paddock", `controller: {defaultPolicy: {egress: {domains: [{name: a.example.com, ports: [443]}]}}}`, "Deployment elsewhere/paddock-controller", `a.example.com`},
		{"paddock", `{global: {network: {mode: cilium, fenceCheck: false}}, egress: {enabled: false}}`, "CiliumClusterwideNetworkPolicy /paddock-metadata", `"169.254.169.254/32"`},
		{"paddock", `monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: prom}}`, "PrometheusRule elsewhere/paddock", `"release":"prom"`},
		{"paddock", `router: {resources: {limits: {memory: null}}}`, "Deployment elsewhere/paddock-router", `"resources":{"requests":{"cpu":"100m","memory":"64Mi"}}`},
		{"paddock", `router: {resources: null}`, "Deployment elsewhere/paddock-router", `"resources":{}`},
		{"paddock", `global: {priorityClassName: a.b}`, "ValidatingAdmissionPolicy /paddock-pods", `^(a[.]b$|paddock-system$|`},
		{"tenant", `{name: a, resolvers: [169.254.20.10]}`, "NetworkPolicy agent-a/tenant-allow", `"169.254.20.10/32"`},
		{"paddock", `falco: {rules: true}`, "ConfigMap elsewhere/paddock-falco-rules", `rule: `},
		{"paddock", `isolation: {runtimeClasses: {kata-clh: {create: true, overhead: {memory: 200Mi}}, kata-qemu-nvidia-gpu: {create: true}}}`, "RuntimeClass /kata-clh", `"200Mi"`},
		{"tenant", `name: a`, "ResourceQuota agent-a/tenant", `"pods":"10","requests.cpu":"500m","requests.memory":"512Mi"`},
		{"tenant", `{name: "7", dns: false, quota: {cpu: 0.5, memory: 256Mi}, starter: {enabled: false}}`, "LimitRange agent-7/tenant", `"cpu":"0.5"`},
		{"paddock", `templates: {codeInterpreter: {image: a.test/c}}`, "SandboxTemplate agent-sandbox/code-interpreter", `"PADDOCK_WARM_KERNEL"`},
		{"paddock", `templates: {base: {image: a.test/b}}`, "SandboxTemplate agent-sandbox/base", `"allowPrivilegeEscalation":false`},
		{"paddock", `templates: {base: {image: a.test/b}, sudo: true}`, "Namespace /agent-sandbox", `enforce":"baseline"`},
		{"tenant", `{name: a, templates: {base: {image: a.test/b, replicas: 3}}}`, "SandboxWarmPool agent-a/base", `"replicas":3`},
		{"tenant", `{name: a, templates: {codeInterpreter: {image: a.test/c}, sudo: true}}`, "Namespace /agent-a", `enforce":"baseline"`},
		{"tenant", file("examples/tenant-values.yaml") + "name: b", "NetworkPolicy agent-b/tenant-allow", `"port":5432`},
	} {
		all := render(t, c.chart, strings.ReplaceAll(c.values, "\t", " "))
		if !strings.Contains(text(all[c.object]), c.holds) {
			t.Errorf("%s: %s lacks %s: %.2000s", c.values, c.object, c.holds, text(all[c.object]))
		}
		dryRun(t, all)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for _, c := range [][3]string{
		{"paddock", `controler: {replicas: 1}`, "controler"},
		{"paddock", `router: {replica: 1}`, "replica"},
		{"paddock", `global: {network: {fenceCheck: "false"}}`, "fenceCheck"},
		{"paddock", `global: {runtime: {required: null}}`, "required"},
		{"paddock", `isolation: {admission: null}`, "admission"},
		{"paddock", `global: {images: {tag: 1.10}}`, "tag"},
		{"paddock", `global: {network: {mode: Cilium}}`, "mode"},
		{"paddock", `global: {runtime: {default: kata}}`, "global.runtime.allowed lacks"},
		{"paddock", `controller: {maxClaimLifetime: 1d}`, "maxClaimLifetime"},
		{"paddock", `controller: {resources: {limits: {memory: 512m}}}`, "memory"},
		{"paddock", `controller: {defaultPolicy: {egress: {domain: []}}}`, "domain"},
		{"paddock", `isolation: {runtimeClasses: {mine: {create: true}}}`, "mine"},
		{"paddock", `{httproute: {hostname: s.example.com, parentRef: {name: edge}}, router: {previews: {domain: example.com}}}`, "serves only previews"},
		{"paddock", `router: {previews: {domain: "*.example.com"}}`, "domain"},
		{"paddock", `router: {previews: {sectionName: wild}}`, "needs router.previews.domain"},
		{"paddock", `httproute: {hostname: s.example.com}`, "name the Gateway"},
		{"paddock", `egress: {enabled: false}`, "egress.enabled=false needs"},
		{"paddock", `global: {tracing: {endpoint: "http://c:4318/v1/traces"}}`, "endpoint"},
		{"paddock", `{global: {installer: {nodeSelector: {a: b}}}, isolation: {runtimeClasses: {gvisor: {create: false}}}}`, "global.installer needs"},
		{"paddock", `global: {installer: {nodeSelector: {a: true}}}`, "nodeSelector"},
		{"paddock", `{starter: {enabled: false}, templates: {base: {image: b}}}`, "starter.enabled=true"},
		{"tenant", `{name: a, templates: {codeInterpreter: {image: c, memory: 1Gi}}}`, "templates.codeInterpreter.memory is 1Gi"},
		{"tenant", `{name: a, quota: {cpu: 5m}}`, "cpu"},
		{"tenant", `{}`, "name is empty"},
		{"tenant", `name: no`, "name"},
		{"tenant", `name: sandbox-system`, "Paddock's own"},
		{"tenant", `{name: a, quota: {memory: 512}}`, "memory"},
		{"tenant", `{name: a, quota: {memory: 0.25Gi}}`, "starter"},
		{"tenant", `{name: a, quota: {cpu: 500M}}`, "cpu"},
		{"tenant", `{name: a, services: [{name: redis, namespace: data}]}`, "not a preset"},
		{"tenant", `{name: a, services: [{name: db, namespace: data, podLabels: {}, ports: [1]}]}`, "podLabels"},
	} {
		if _, err := try(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want an error that names %q", c[1], err, c[2])
		}
	}
}

func TestAPartThatIsOffLeavesNothing(t *testing.T) {
	const base = `global: {network: {mode: cilium, fenceCheck: false}, seccomp: {preinstalled: true}, sleep: {files: false}}
monitoring: {serviceMonitor: true, alerts: true}
`
	for part, traces := range map[string][]string{
		"controller": {`"paddock-controller`, `component":"controller"`, `"FlowSchema"`},
		"router":     {`"paddock-router`, `component":"router"`, `"sandbox-router-svc"`},
		"egress":     {`"paddock-egress`, `component":"egress"`},
		"node":       {`"paddock-node"`, `"paddock-node-metrics"`, `component":"node"`},
		"isolation":  {`"kind":"ValidatingAdmissionPolicy`, `"kind":"RuntimeClass"`, `"kind":"Cilium`},
	} {
		for values, want := range map[string]bool{base: true, base + part + ": {enabled: false}": false} {
			var all strings.Builder
			for _, object := range render(t, "paddock", values) {
				rendered := text(object)
				// Egress's policy names the router as the only caller of one port. With no router, that admits nobody.
				if part == "router" && object.GetKind() == "NetworkPolicy" && object.GetName() == "paddock-egress" {
					rendered = strings.Replace(rendered, `"from":[{"podSelector":{"matchLabels":{"paddock.dev/component":"router"}}}]`, "", 1)
				}
				// The router's and the controller's admission policies limit their own roles, so they stay without isolation.
				// So does the one that vouches for a sandbox's creator.
				if name := object.GetName(); part != "isolation" || !slices.Contains([]string{"paddock-router", "paddock-router-keys", "paddock-controller", "paddock-creator"}, name) {
					all.WriteString(rendered)
				}
			}
			for _, trace := range traces {
				if strings.Contains(all.String(), trace) != want {
					t.Errorf("with %s on=%v, finding %s is %v", part, want, trace, !want)
				}
			}
		}
	}
}

func TestTheClientRoleHasNothingMore(t *testing.T) {
	_, rules, _ := strings.Cut(text(render(t, "paddock", "{}")["ClusterRole /agent-sandbox-router-client"]), `"rules":`)
	const want = `[{"apiGroups":["extensions.agents.x-k8s.io"],"resources":["sandboxclaims"],"verbs":["create","delete","get","list","patch","watch"]},` +
		`{"apiGroups":["agents.x-k8s.io"],"resources":["sandboxes"],"verbs":["get","list","watch"]},` +
		`{"apiGroups":["paddock.dev"],"resources":["sandboxalerts"],"verbs":["get","list","watch"]},` +
		`{"apiGroups":["agents.x-k8s.io"],"resources":["sandboxes/scale"],"verbs":["get","patch","update"]},` +
		`{"apiGroups":["paddock.dev"],"resources":["sandboxsnapshots"],"verbs":["create","delete","get","list","watch"]}]}`
	if rules != want {
		t.Errorf("got %s", rules)
	}
}

// Argo CD tells Helm which kinds the cluster has, and the first sync changes that.
func TestArgoCDRendersTheSameBeforeAndAfterTheFirstSync(t *testing.T) {
	template := func(served string) string {
		helm := exec.Command(filepath.Join(cluster.Env.BinaryAssetsDirectory, "helm"), "template", "paddock", "charts/paddock", "--set=starter.hooks=false", "--api-versions="+served)
		helm.Stderr = t.Output()
		output, err := helm.Output()
		check(t, err)
		return string(output)
	}
	if diff := cmp.Diff(template("v1/Namespace"), template("v1/Namespace,extensions.agents.x-k8s.io/v1beta1")); diff != "" {
		t.Error(diff)
	}
}

func TestArgoCDAcceptsTheExamples(t *testing.T) {
	for _, file := range []string{"paddock.yaml", "tenants.yaml"} {
		dryRun(t, build(t, "examples/argocd/"+file))
	}
}
