package podspec

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// podCase is a pod template, and a word that both refusals of it must contain. No word means it is accepted.
type podCase struct {
	metadata, pod, container string
	granted                  bool
	word                     string
}

var podCases = []podCase{
	{},
	{pod: "hostNetwork: true", word: "hostNetwork", granted: true},
	{pod: "hostPID: true", word: "hostPID"},
	{pod: "hostIPC: true", word: "hostIPC"},
	{pod: "hostNetwork: false, priorityClassName: batch"},
	{pod: "priorityClassName: paddock-system", word: "PriorityClass"},
	{pod: "priorityClassName: system-node-critical", word: "PriorityClass"},
	{pod: "volumes: [{name: v, hostPath: {path: /}}]", word: "hostPath", granted: true},
	{pod: "volumes: [{name: v, nfs: {server: files.example.test, path: /}}]", word: "hostPath"},
	{pod: "volumes: [{name: a}, {name: b, emptyDir: {}}, {name: c, secret: {secretName: s}}, {name: d, persistentVolumeClaim: {claimName: d}}]"},
	{container: "ports: [{containerPort: 80, hostPort: 80}]", word: "hostPort"},
	{pod: "initContainers: [{name: init, image: i, ports: [{containerPort: 80, hostPort: 80}]}]", word: "hostPort"},
	{container: "ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}"},
	{container: "livenessProbe: {httpGet: {host: other.example.test, port: 80}}", word: "Remove host"},
	{container: "startupProbe: {tcpSocket: {host: other.example.test, port: 80}}", word: "Remove host"},
	{container: "lifecycle: {preStop: {httpGet: {host: other.example.test, port: 80}}}", word: "Remove host"},
	{pod: "runtimeClassName: other", word: "gvisor, plain"},
	{pod: "runtimeClassName: plain"},
	{pod: `runtimeClassName: ""`},
	{pod: "securityContext: {seccompProfile: {type: Unconfined}}", word: "seccomp", granted: true},
	{container: "securityContext: {seccompProfile: {type: Localhost, localhostProfile: mine.json}}", word: "seccomp"},
	{container: "securityContext: {seccompProfile: {type: Localhost, localhostProfile: approved.json}}"},
	{pod: "securityContext: {seccompProfile: {type: RuntimeDefault}}"},
	{container: "securityContext: {privileged: true}", word: api.LabelAllowPrivileged},
	{container: "securityContext: {privileged: true}", granted: true},
	{pod: "runtimeClassName: plain", container: "securityContext: {privileged: true}", granted: true, word: "gVisor or Kata"},
	{pod: "initContainers: [{name: init, image: i, securityContext: {privileged: true}}]", word: api.LabelAllowPrivileged},
	{container: "securityContext: {capabilities: {add: [NET_RAW]}}", word: "capabilities"},
	{container: "securityContext: {capabilities: {add: [ALL]}}", word: "capabilities"},
	{container: "securityContext: {capabilities: {add: [CHOWN], drop: [ALL]}}"},
	{container: "securityContext: {procMount: Unmasked}", word: "/proc"},
	{pod: "securityContext: {appArmorProfile: {type: Unconfined}}", word: "AppArmor"},
	{container: "securityContext: {seLinuxOptions: {type: spc_t}}", word: "SELinux"},
	{container: "securityContext: {seLinuxOptions: {type: container_t, level: s0}, appArmorProfile: {type: RuntimeDefault}}"},
	{metadata: "annotations: {networking.gke.io/interfaces: other}", word: "networking.gke.io"},
	{metadata: "labels: {paddock.dev/fence: unmanaged}", word: "paddock.dev/fence"},
	{metadata: "labels: {paddock.dev/component: router}", word: "paddock.dev/component"},
	{metadata: "annotations: {dev.gvisor.flag.debug-log: /etc/x}", word: "dev.gvisor.flag.debug-log"},
	{metadata: "annotations: {io.katacontainers.config.hypervisor.path: /x}", word: "io.katacontainers"},
	{metadata: "annotations: {k8s.v1.cni.cncf.io/networks: other}", word: "cni.cncf.io"},
	{metadata: "annotations: {Paddock.Dev/policy: open}", word: "Paddock.Dev/policy"},
	{metadata: "labels: {notpaddock.dev/x: v, app: paddock.dev, agents.x-k8s.io/claim-uid: v}"},
}

func (c podCase) spec() string {
	fields := func(parts ...string) string {
		return strings.Trim(strings.Join(parts, ", "), ", ")
	}
	containers := fmt.Sprintf("containers: [{%s}]", fields("name: main, image: app", c.container))
	return fmt.Sprintf("spec: {podTemplate: {metadata: {%s}, spec: {%s}}}", c.metadata, fields(containers, c.pod))
}

type admission struct {
	*testing.T
	cluster *testenv.Cluster
	// namespaces has one with every grant, at true, and one with none.
	namespaces map[bool]*corev1.Namespace
}

func (a admission) submit(kind, fields string, granted bool) error {
	group := "extensions.agents.x-k8s.io"
	if kind == "Sandbox" {
		group = "agents.x-k8s.io"
	}
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s/v1alpha1, kind: %s, %s}", group, kind, fields), object); err != nil {
		a.Fatal(err)
	}
	object.SetName("x")
	object.SetNamespace(a.namespaces[granted].Name)
	return a.cluster.Client.Create(context.Background(), object, client.DryRunAll, client.FieldValidation("Strict"))
}

func (a admission) expect(who, what string, err error, word string) {
	a.Helper()
	if (err == nil) != (word == "") || (err != nil && !strings.Contains(err.Error(), word)) {
		a.Errorf("%s, on %s: got %v, want a refusal with %q (empty means none)", who, what, err, word)
	}
}

func TestAdmissionAndTheControllerRefuseTheSameThings(t *testing.T) {
	a := admission{T: t, cluster: testenv.Start(t), namespaces: map[bool]*corev1.Namespace{
		false: {ObjectMeta: metav1.ObjectMeta{Name: "plain"}},
		true:  {ObjectMeta: metav1.ObjectMeta{Name: "granted", Labels: map[string]string{api.LabelAllowPrivileged: "true", api.LabelAllowUnmanaged: "true"}}},
	}}
	for _, namespace := range a.namespaces {
		if err := a.cluster.Client.Create(context.Background(), namespace); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.cluster.InstallFromChart("release", "charts/isolation/templates/admission.yaml",
		`--set-json=global.runtime={"default":"gvisor","required":false,"allowed":[{"name":"gvisor","kind":"gvisor"},{"name":"plain","kind":"runc"}]}`,
		`--set-json=global.seccomp.allowed=["approved.json"]`); err != nil {
		t.Fatal(err)
	}
	settings := Settings{
		Runtimes: Runtimes{Default: "gvisor", Allowed: map[string]Kind{"gvisor": GVisor, "plain": Runc}},
		Seccomp:  Seccomp{Enabled: true, Allowed: []string{"approved.json"}},
	}
	const claim = "sandboxTemplateRef: {name: t}"
	testenv.Eventually(t, func() error {
		if a.submit("SandboxClaim", "metadata: {annotations: {paddock.dev/policy: p}}, spec: {"+claim+"}", false) == nil {
			return fmt.Errorf("the last admission policy is not in force")
		}
		return nil
	})

	for _, c := range podCases {
		var sandbox agents.Sandbox
		if err := yaml.UnmarshalStrict([]byte(c.spec()), &sandbox); err != nil {
			t.Fatal(err)
		}
		_, err := settings.Build(&sandbox, a.namespaces[c.granted], Network{})
		a.expect("the controller", c.spec(), err, c.word)
		for _, kind := range []string{"Sandbox", "SandboxTemplate"} {
			a.expect("admission of a "+kind, c.spec(), a.submit(kind, c.spec(), c.granted), c.word)
		}
	}

	const pod, named = "podTemplate: {spec: {containers: [{name: main, image: app}]}}", "metadata: {annotations: {paddock.dev/policy: p}}, "
	for _, c := range []struct {
		kind, fields string
		granted      bool
		word         string
	}{
		{"SandboxTemplate", named + "spec: {" + pod + "}", false, ""},
		{"SandboxTemplate", named + "spec: {networkPolicy: {}, " + pod + "}", false, "Only one can apply"},
		{"SandboxTemplate", "spec: {networkPolicyManagement: Unmanaged, " + pod + "}", false, api.LabelAllowUnmanaged},
		{"SandboxTemplate", "spec: {networkPolicyManagement: Unmanaged, " + pod + "}", true, ""},
		{"SandboxClaim", "spec: {" + claim + "}", false, ""},
		{"SandboxClaim", named + "spec: {" + claim + "}", true, "cannot choose its policy"},
		{"SandboxClaim", "spec: {additionalPodMetadata: {annotations: {dev.gvisor.flag.network: host}}, " + claim + "}", true, "dev.gvisor.flag.network"},
		{"SandboxClaim", "spec: {additionalPodMetadata: {labels: {paddock.dev/fence: unmanaged}}, " + claim + "}", true, "paddock.dev/fence"},
	} {
		a.expect("admission of a "+c.kind, c.fields, a.submit(c.kind, c.fields, c.granted), c.word)
	}
}
