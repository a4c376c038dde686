package podspec

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

// warned is a client of a real API server that has the chart's warnings.
type warned struct {
	*testing.T
	client   client.Client
	warnings string
}

func (w *warned) HandleWarningHeader(_ int, _, text string) { w.warnings += text + "\n" }

// about returns the warnings for a Sandbox, which must be the same as for a template like it.
func (w *warned) about(sandbox *agents.Sandbox, namespace string) string {
	sandbox.Namespace, sandbox.Name = namespace, "x"
	template := &extensions.SandboxTemplate{ObjectMeta: *sandbox.ObjectMeta.DeepCopy()}
	template.Spec.PodTemplate = *sandbox.Spec.PodTemplate.DeepCopy()
	var each []string
	for _, object := range []client.Object{sandbox.DeepCopy(), template} {
		w.warnings = ""
		if err := w.client.Create(w.Context(), object, client.DryRunAll); err != nil {
			w.Fatal(err)
		}
		each = append(each, w.warnings)
	}
	if each[0] != each[1] {
		return fmt.Sprintf("they differ: %q", each)
	}
	return each[0]
}

func TestAdmissionWarns(t *testing.T) {
	cluster, w := testenv.Start(t), &warned{T: t}
	config := rest.CopyConfig(cluster.Config)
	config.WarningHandler, config.WarningHandlerWithContext = w, nil
	var err error
	w.client, err = client.New(config, client.Options{Scheme: scheme.New()})
	if err = errors.Join(err, cluster.InstallFromChart("release", "charts/isolation/templates/warnings.yaml")); err != nil {
		t.Fatal(err)
	}
	namespaces := map[string]*corev1.Namespace{}
	for _, level := range []string{"privileged", "baseline", "restricted"} {
		labels := map[string]string{"pod-security.kubernetes.io/enforce": level, api.LabelAllowPrivileged: "true"}
		namespaces[level] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: level, Labels: labels}}
		if err := cluster.Client.Create(t.Context(), namespaces[level]); err != nil {
			t.Fatal(err)
		}
	}
	testenv.Eventually(t, func() error {
		if !strings.Contains(w.about(guestSandbox(t, "containers: [{name: main, image: app}]"), "restricted"), "Pod Security") {
			return errors.New("the policy is not in force")
		}
		return nil
	})
	t.Run("of an entrypoint that will not run", func(t *testing.T) { w.T = t; expectEntrypointWarnings(w) })
	t.Run("of the pods that Pod Security refuses", func(t *testing.T) { w.T = t; expectPodSecurityWarnings(w, namespaces) })
}

func expectEntrypointWarnings(w *warned) {
	guest := map[string]string{api.AnnotationGuest: api.GuestInject}
	skip := map[string]string{api.AnnotationGuest: api.GuestInject, api.AnnotationEntrypoint: api.EntrypointSkip}
	for _, c := range []struct {
		annotations  map[string]string
		fields, want string
	}{
		{guest, "", "neither will run"},
		{map[string]string{api.AnnotationGuest: api.GuestInject, api.AnnotationEntrypoint: "run"}, "", "neither will run"},
		{guest, "args: [a]", "args but no command"},
		{skip, "args: [a]", "args but no command"},
		{guest, "command: [job], args: [a]", ""},
		{skip, "", ""},
		{nil, "args: [a]", ""},
		{map[string]string{api.AnnotationGuest: api.GuestInject, api.AnnotationSnapshot: "original"}, "", ""},
	} {
		sandbox := guestSandbox(w.T, "containers: [{name: main, image: app, "+c.fields+"}]")
		sandbox.Annotations = c.annotations
		if got := w.about(sandbox, "default"); !strings.Contains(got, c.want) || strings.Count(got, "\n") != min(len(c.want), 1) {
			w.Errorf("%v, %s: got %q, want one warning with %q (empty means none)", c.annotations, c.fields, got, c.want)
		}
	}
}

// randomSecurity starts from a pod that the restricted standard allows, and changes about two of its settings.
func randomSecurity(random *rand.Rand) string {
	pick := func(usual string, others ...string) string {
		if random.IntN(10) == 0 {
			usual = others[random.IntN(len(others))]
		}
		return strings.TrimPrefix(usual+", ", ", ")
	}
	either := func() string {
		return pick("", "runAsUser: 0", "runAsUser: 1000") + pick("", "appArmorProfile: {type: Unconfined}", "seccompProfile: {type: RuntimeDefault}",
			"seLinuxOptions: {type: spc_t}", "seLinuxOptions: {type: container_kvm_t}", "seLinuxOptions: {user: u}")
	}
	container := func(name string) string {
		return "[{name: " + name + ", image: app, command: [job], workingDir: /app, securityContext: {" + either() +
			pick("", "runAsNonRoot: true", "runAsNonRoot: false") +
			pick("allowPrivilegeEscalation: false", "", "allowPrivilegeEscalation: true", "privileged: true") +
			pick("capabilities: {drop: [ALL]}", "", "capabilities: {drop: [KILL]}", "capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}",
				"capabilities: {drop: [ALL], add: [CHOWN]}", "capabilities: {drop: [ALL], add: [SYS_ADMIN]}") + "}}]"
	}
	return "securityContext: {" + either() + pick("runAsNonRoot: true", "", "runAsNonRoot: false") +
		pick("", `sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "1"}]`, `sysctls: [{name: kernel.msgmax, value: "1"}]`) +
		"}, containers: " + container("main") + ", initContainers: " + container("init")
}

// expectPodSecurityWarnings asks the API server's own Pod Security about the pod that the controller would make.
func expectPodSecurityWarnings(w *warned, namespaces map[string]*corev1.Namespace) {
	settings := Settings{
		FileSleep: true, Seccomp: Seccomp{Enabled: true}, Guest: Guest{Image: "guest"},
		Runtimes: Runtimes{Allowed: map[string]Kind{"": GVisor}},
	}
	random, outcomes := rand.New(rand.NewPCG(1, 0)), map[string]int{}
	for range 80 {
		fields := randomSecurity(random)
		for level, namespace := range namespaces {
			sandbox := guestSandbox(w.T, fields)
			warning := w.about(sandbox, level)
			sandbox.UID = "1"
			pod, err := settings.Build(sandbox, namespace, Network{})
			if err == nil {
				err = w.client.Create(w.Context(), pod, client.DryRunAll)
			}
			if err != nil && !strings.Contains(err.Error(), "violates PodSecurity") {
				w.Fatalf("%s: %v", fields, err)
			}
			if outcomes[fmt.Sprint(level, " ", err != nil)]++; (err != nil) != strings.Contains(warning, level+" Pod Security") || (err == nil && warning != "") {
				w.Errorf("%s in %s:\nthe warning is %q\nthe refusal is %v", fields, level, warning, err)
			}
		}
	}
	if len(outcomes) != 5 {
		w.Errorf("both standards should allow some pods and refuse some, but the refusals are %v", outcomes)
	}
}
