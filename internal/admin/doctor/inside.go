package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/podname"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	fixFence    = "Use a CNI that enforces NetworkPolicy, and remove any policy that opens sandboxes further."
	fixMutation = "Find the webhook or mutating policy that changes pods, and have it skip those labelled paddock.dev/sandbox."
	canary      = "egress's canary"
)

// inside holds the results of inspecting a test sandbox from within.
type inside struct {
	guestwire.Inspection
	pod     corev1.Pod
	targets []target
}

// target is one of the cluster's own Services, for the sandbox to dial.
type target struct {
	name    string
	service client.ObjectKey
	port    int
	// allowed marks the target that must be reachable. Without one, failing to reach the others could just mean that
	// the network is down.
	allowed bool
	address string
}

func (e *exam) lookInside(ctx context.Context, p *probe) error {
	egress := client.ObjectKey{Namespace: e.Router.Namespace, Name: egresswire.ServiceName}
	for _, t := range []target{
		{name: "egress's check port", service: egress, port: egresswire.CheckPort, allowed: true},
		{name: canary, service: egress, port: egresswire.CanaryPort},
		{name: "the router", service: client.ObjectKey{Namespace: e.Router.Namespace, Name: routerconn.ServiceName}, port: 8080},
		{name: "the Kubernetes API", service: client.ObjectKey{Namespace: "default", Name: "kubernetes"}, port: 443},
	} {
		var service corev1.Service
		if err := e.Kube.Get(ctx, t.service, &service); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		t.address = net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(t.port))
		p.targets = append(p.targets, t)
	}
	var pods corev1.PodList
	if err := e.Kube.List(ctx, &pods, client.InNamespace(e.probeNamespace)); err != nil {
		return err
	}
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return podname.Sandbox(pod.Name) == p.sandbox.Name() })
	if i < 0 {
		return errors.New("its pod has gone")
	}
	p.pod, p.node = pods.Items[i], pods.Items[i].Spec.NodeName
	return p.inspect(ctx, p.sandbox)
}

func (in *inside) inspect(ctx context.Context, sandbox *sdk.Sandbox) error {
	var stdout, stderr bytes.Buffer
	command := sdk.Command{Args: []string{"/paddock-guest", "inspect"}, Stdout: &stdout, Stderr: &stderr, Timeout: time.Minute}
	for _, t := range in.targets {
		command.Args = append(command.Args, t.address)
	}
	if _, err := sandbox.Exec(ctx, command); err != nil {
		return err
	}
	if json.Unmarshal(stdout.Bytes(), &in.Inspection) != nil || len(in.Reached) != len(in.targets) {
		return fmt.Errorf("it printed %.200q", stdout.String()+stderr.String())
	}
	return nil
}

// surprises returns the targets that were reachable but should be blocked (open), and those that were blocked but
// should be reachable (shut).
func (in *inside) surprises() (open, shut []string) {
	for i, t := range in.targets {
		if in.Reached[i] && !t.allowed {
			open = append(open, t.name)
		} else if !in.Reached[i] && t.allowed {
			shut = append(shut, t.name)
		}
	}
	return open, shut
}

func (e *exam) checkKernel(ctx context.Context) (string, error) {
	class := e.settings.DefaultClass
	if kind := e.settings.RuntimeKinds[class]; kind == "" || kind == "runc" {
		e.add(Skipped, "The default runtime is not meant to have a kernel of its own.", "")
		return "", nil
	}
	for _, p := range e.probes {
		var node corev1.Node
		if err := e.Kube.Get(ctx, client.ObjectKey{Name: p.node}, &node); err != nil {
			return "", err
		}
		host := node.Status.NodeInfo
		// A virtual machine may run the same kernel version as its node, but it has a different boot ID.
		ownBoot := p.BootID != "" && host.BootID != "" && p.BootID != host.BootID
		if p.Version == "" || strings.Contains(p.Version, " "+host.KernelVersion+" ") && !ownBoot {
			e.addFor(p.node, Failed, "A sandbox of the RuntimeClass "+class+" shows no kernel other than that of its node.", fixHandler)
		}
	}
	return e.onEach("a sandbox has a kernel of its own."), nil
}

func (e *exam) checkSeccomp(context.Context) (string, error) {
	if !e.settings.Seccomp {
		e.add(Skipped, "Paddock's seccomp profiles are off.", "")
		return "", nil
	}
	for _, p := range e.probes {
		profile := p.pod.Spec.SecurityContext.SeccompProfile
		if own := p.pod.Spec.Containers[0].SecurityContext; own != nil && own.SeccompProfile != nil {
			profile = own.SeccompProfile
		}
		if profile == nil || profile.Type != corev1.SeccompProfileTypeLocalhost {
			e.addFor(p.node, Failed, "A sandbox's pod lost Paddock's seccomp profile on its way into the cluster.", fixMutation)
		} else if !p.Seccomp {
			e.addFor(p.node, Failed, "The runtime ignores a sandbox's seccomp profile.",
				`In containerd, give the runtime pod_annotations = ["dev.gvisor.*"], or ["io.katacontainers.*"] for Kata. Where you can't, as on AKS, set global.seccomp.enabled=false.`)
		}
	}
	return e.onEach("a sandbox runs under Paddock's profile."), nil
}

func (e *exam) checkToken(context.Context) (string, error) {
	for _, p := range e.probes {
		if p.Token {
			e.addFor(p.node, Failed, "A sandbox can read a service account's token that it did not ask for.", fixMutation)
		}
	}
	return e.onEach("a sandbox has no service account token."), nil
}

// onEach prefixes a message with the number of nodes that were tested.
func (e *exam) onEach(what string) string { return "On " + counted(len(e.probes)) + ", " + what }
