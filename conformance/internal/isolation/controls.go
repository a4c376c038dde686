package isolation

import (
	_ "embed"
	"errors"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

//go:embed listener.py
var listenerSource string

var listenerCommand = []string{"python3", "-S", "-c", listenerSource}

// The ports of listener.py, and of the Service in front of it.
const listenerPort, secondPort = 8080, 8081

// ordinary holds the control pods, which are not sandboxes, and the listener's Service. Cases use them to show that
// what is blocked for a sandbox works for an ordinary pod.
type ordinary struct {
	// caller has the runtime class under test, and none of a sandbox's restrictions.
	caller   execPod
	listener *corev1.Pod
	service  *corev1.Service
}

var controls = suite.Shared[ordinary]{
	Name:    "the control pods",
	AnyNode: true,
	Make: func(t *suite.T) ordinary {
		labels := map[string]string{"app": "listener"}
		service := &corev1.Service{ObjectMeta: fixture.Named(t, "listener"), Spec: corev1.ServiceSpec{
			Selector: labels,
			Ports:    []corev1.ServicePort{{Name: "first", Port: listenerPort}, {Name: "second", Port: secondPort}},
		}}
		listener := plainPod(t, "listener", fixture.Blueprint(t, t.Options.Images.Python, listenerCommand...))
		listener.Labels, listener.Spec.RuntimeClassName = labels, nil
		listener.Spec.Containers[0].StartupProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(secondPort)}},
			PeriodSeconds: 1, FailureThreshold: 600,
		}
		caller := plainPod(t, "caller", fixture.Blueprint(t, t.Options.Images.Python, "sleep", "86400"))
		caller.Spec.AutomountServiceAccountToken = new(true)
		makeAdmissible(t, caller)
		t.Create(service, listener, caller)
		for _, pod := range []*corev1.Pod{listener, caller} {
			t.Await(pod, "be Ready", func() bool { return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready })
		}
		return ordinary{caller: execPod{"an ordinary pod", caller}, listener: listener, service: service}
	},
}

func plainPod(t *suite.T, name string, blueprint agents.Blueprint) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: fixture.Named(t, name), Spec: blueprint.PodTemplate.Spec}
}

func (o ordinary) podAddress() string { return hostPort(o.listener.Status.PodIP, listenerPort) }

func (o ordinary) serviceAddress(port int) string { return hostPort(o.service.Spec.ClusterIP, port) }

func (o ordinary) serviceName() string { return o.service.Name + "." + o.service.Namespace + ".svc" }

// execPod runs programs as `kubectl exec` does.
type execPod struct {
	title string
	pod   *corev1.Pod
}

func (p execPod) String() string { return p.title }

func (p execPod) run(t *suite.T, args ...string) fixture.Output {
	url := t.Cluster.Clientset.CoreV1().RESTClient().Post().Namespace(p.pod.Namespace).Resource("pods").Name(p.pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: fixture.Container, Command: args, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(t.Cluster.Config, http.MethodGet, url.String())
	t.Must(err, "prepare to exec in "+p.title)
	var stdout, stderr strings.Builder
	err = executor.StreamWithContext(t.Ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
	exit, exited := errors.AsType[exec.CodeExitError](err)
	if err != nil && !exited {
		t.FailWithFix("to exec in "+p.title, err.Error(), "Check that the kubeconfig may use pods/exec, and that the API server reaches the kubelet.")
	}
	return fixture.Output{ExitCode: exit.Code, Stdout: stdout.String(), Stderr: stderr.String()}
}
