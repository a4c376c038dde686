package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/kube/nodepick"
)

// newNode is how long the node agent may take to start on a new node. After that, a missing agent is a failure instead
// of a warning.
const newNode = 5 * time.Minute

const fixHandler = "Install the runtime on the nodes as docs/clusters.md says, and set the class's handler to its name there."

func (e *exam) checkRuntimes(ctx context.Context) (string, error) {
	var nodes corev1.NodeList
	if err := e.Kube.List(ctx, &nodes); err != nil {
		return "", err
	}
	const fixUnisolated = "For hostile code, install gVisor or Kata and set global.runtime.required=true."
	if e.settings.DefaultClass == "" {
		e.defaultNodes = nodepick.For(nodes.Items, nil)
		for _, node := range e.defaultNodes {
			e.nodes[node.Name] = node
		}
		e.add(Warning, "Sandboxes that name no RuntimeClass share their node's kernel.", fixUnisolated)
	}
	names := slices.Sorted(maps.Keys(e.settings.RuntimeKinds))
	for _, name := range names {
		var class nodev1.RuntimeClass
		if err := e.Kube.Get(ctx, client.ObjectKey{Name: name}, &class); apierrors.IsNotFound(err) {
			e.add(Failed, "The RuntimeClass "+name+" does not exist.", "Create it, or remove it from global.runtime.allowed.")
			continue
		} else if err != nil {
			return "", err
		}
		if kind := e.settings.RuntimeKinds[name]; kind == "runc" {
			e.add(Warning, "Sandboxes of the RuntimeClass "+name+" share their node's kernel.", fixUnisolated)
		} else if class.Handler == "runc" || class.Handler == "crun" {
			e.add(Failed, fmt.Sprintf("The RuntimeClass %s is listed as %s, but its handler is %s.", name, kind, class.Handler), fixHandler)
		}
		able := nodepick.For(nodes.Items, &class)
		if name == e.settings.DefaultClass {
			e.defaultNodes = able
		}
		e.checkClassOnNodes(&class, able)
	}
	return "There are nodes for " + some(names) + ".", nil
}

func (e *exam) checkClassOnNodes(class *nodev1.RuntimeClass, nodes []corev1.Node) {
	if len(nodes) == 0 {
		e.add(Warning, "No ready node takes pods of the RuntimeClass "+class.Name+".", "Unless an autoscaler will, add one, or correct the class's nodeSelector and tolerations.")
	}
	var lacking []string
	for _, node := range nodes {
		e.nodes[node.Name] = node
		// Older kubelets and container runtimes list no handlers.
		handlers := node.Status.RuntimeHandlers
		if len(handlers) > 0 && !slices.ContainsFunc(handlers, func(h corev1.NodeRuntimeHandler) bool { return h.Name == class.Handler }) {
			lacking = append(lacking, node.Name)
		}
	}
	if len(lacking) > 0 {
		e.add(Failed, fmt.Sprintf("Pods of the RuntimeClass %s can land on nodes that lack its handler %s: %s.", class.Name, class.Handler, some(lacking)),
			fixHandler+" If only some nodes should have it, give the class a nodeSelector.")
	}
}

// checkInstaller reports the state that the gVisor installer has recorded on each Node.
func (e *exam) checkInstaller(ctx context.Context) (string, error) {
	var nodes corev1.NodeList
	if err := e.Kube.List(ctx, &nodes, client.HasLabels{api.LabelInstaller}); err != nil || len(nodes.Items) == 0 {
		return "The installer has put gVisor on no node.", err
	}
	for _, node := range nodes.Items {
		pod := fmt.Sprintf("kubectl -n %s %%s pods -l %s=installer --field-selector spec.nodeName=%s", e.Router.Namespace, api.LabelComponent, node.Name)
		switch state, why := node.Labels[api.LabelInstaller], node.Annotations[api.AnnotationInstaller]; state {
		case api.InstallerReady:
		case api.InstallerFailed:
			e.addFor(node.Name, Failed, "The installer has failed: "+why, "Mend that. New values start another try, and so does: "+fmt.Sprintf(pod, "delete"))
		default:
			e.addFor(node.Name, Warning, "The installer is "+state+". "+why, "Wait, or see: "+fmt.Sprintf(pod, "describe"))
		}
	}
	return fmt.Sprintf("The installer has proved gVisor on %s.", counted(len(nodes.Items))), nil
}

// checkProfiles checks that the seccomp profiles are installed. It relies on the node agent, which is Ready only while
// its node has the profile files.
func (e *exam) checkProfiles(ctx context.Context) (string, error) {
	if !e.settings.Seccomp {
		e.add(Warning, "Paddock's seccomp profiles are off.", "Set global.seccomp.enabled=true, unless the nodes cannot take them.")
		return "", nil
	}
	if len(e.nodes) == 0 {
		e.add(Skipped, "No node takes sandboxes.", "")
		return "", nil
	}
	if err := e.Kube.Get(ctx, client.ObjectKey{Namespace: e.Router.Namespace, Name: "paddock-node"}, &appsv1.DaemonSet{}); apierrors.IsNotFound(err) {
		e.add(Skipped, "There is no node agent to vouch for the seccomp files.", "")
		return "", nil
	} else if err != nil {
		return "", err
	}
	agents, err := e.podsOf(ctx, "node")
	if err != nil {
		return "", err
	}
	ready := map[string]bool{}
	for _, pod := range agents {
		ready[pod.Spec.NodeName] = ready[pod.Spec.NodeName] || len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready
	}
	var lacking []string
	status := Warning
	for _, name := range slices.Sorted(maps.Keys(e.nodes)) {
		if ready[name] {
			continue
		}
		lacking = append(lacking, name)
		if time.Since(e.nodes[name].CreationTimestamp.Time) > newNode {
			status = Failed
		}
	}
	if len(lacking) > 0 {
		e.add(status, "No ready node agent keeps the seccomp files on "+some(lacking)+".",
			"Check node.nodeSelector and node.tolerations, and see: kubectl -n "+e.Router.Namespace+" describe daemonset paddock-node")
	}
	return "Every node that takes sandboxes has the seccomp files.", nil
}
