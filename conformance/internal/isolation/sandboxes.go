package isolation

import (
	"encoding/json"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// box is a Ready sandbox. It runs programs as a client would, through the router and the guest.
type box struct {
	sandbox *agents.Sandbox
	pod     *corev1.Pod
	route   fixture.Route
}

// subject is the sandbox that most cases test. It comes from a warm claim, has no SandboxPolicy, runs a listener, and
// is in the same namespace as the control pods.
var subject = suite.Shared[box]{
	Name: "the shared sandbox",
	Make: func(t *suite.T) box {
		t.Join(controls.Get(t).listener.Namespace)
		template := pythonTemplate(t)
		template.Spec.PodTemplate.Spec.Containers[0].Command = listenerCommand
		// The name is random because that namespace holds one subject for each node and runtime class.
		template.Name = "subject-" + rand.String(8)
		pool := fixture.Pool(template, 1)
		pool.Name = template.Name
		t.Create(template, pool)
		t.Await(pool, "have a Ready spare", func() bool { return pool.Status.ReadyReplicas == 1 })
		warm := claim(t, pool, template.Name)
		t.Patch(pool, `{"spec":{"replicas":0}}`)
		return warm
	},
}

func pythonTemplate(t *suite.T) *extensions.SandboxTemplate {
	return fixture.GuestTemplate(t, t.Options.Images.Python)
}

func claim(t *suite.T, pool *extensions.SandboxWarmPool, name string) box {
	return enter(t, fixture.Acquire(t, fixture.Claim(pool, name)))
}

// cold claims a sandbox from an empty pool of the template.
func cold(t *suite.T, template *extensions.SandboxTemplate) box {
	return claim(t, fixture.Fill(t, template, 0), "cold")
}

// under claims a sandbox whose template names a policy.
func under(t *suite.T, policy string) box {
	template := pythonTemplate(t)
	template.Annotations[api.AnnotationPolicy] = policy
	return cold(t, template)
}

// bare returns a Sandbox with a template's pod spec and annotations. It does not create the Sandbox.
func bare(t *suite.T, name string, like *extensions.SandboxTemplate) *agents.Sandbox {
	sandbox := fixture.Sandbox(t, name, like.Spec.Blueprint)
	sandbox.Annotations = like.Annotations
	return sandbox
}

func start(t *suite.T, sandbox *agents.Sandbox) box {
	t.Create(sandbox)
	return enter(t, sandbox)
}

func enter(t *suite.T, sandbox *agents.Sandbox) box {
	b := box{sandbox: sandbox, pod: fixture.ReadyPod(t, sandbox), route: fixture.Route{Namespace: sandbox.Namespace, Name: sandbox.Name}}
	fixture.AwaitRoute(t, b.route)
	return b
}

func newPolicy(t *suite.T, name string, egress v1alpha1.Egress) *v1alpha1.SandboxPolicy {
	return &v1alpha1.SandboxPolicy{ObjectMeta: fixture.Named(t, name), Spec: v1alpha1.SandboxPolicySpec{Egress: egress}}
}

func (b box) String() string { return "the sandbox" }

func (b box) guestAddress() string { return hostPort(b.pod.Status.PodIP, guestwire.Port) }

func (b box) node(t *suite.T) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: b.pod.Spec.NodeName}}
	t.Get(node)
	return node
}

func (b box) run(t *suite.T, args ...string) fixture.Output {
	command := "exec"
	for _, arg := range args {
		command += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return fixture.Output(fixture.Decode[struct {
		ExitCode       int `json:"exit_code"`
		Stdout, Stderr string
	}](t, execute(t, b.route, command), "POST /execute"))
}

func execute(t *suite.T, route fixture.Route, command string) fixture.Reply {
	body, err := json.Marshal(map[string]string{"command": command})
	t.Must(err, "encode the command")
	return route.With("Content-Type", "application/json").Do(t, http.MethodPost, "/execute", string(body))
}
