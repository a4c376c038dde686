package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/conformance/internal/report"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/podname"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
)

// RouterService is the router's Service, in the system namespace.
const RouterService = routerconn.ServiceName

// cniNames are parts of the names of well-known network plugins' DaemonSets.
var cniNames = []string{"antrea", "anetd", "aws-node", "azure-cns", "azure-npm", "calico", "canal", "cilium", "flannel", "kindnet", "kube-ovn", "kube-router", "netd", "ovnkube", "weave"}

// discover fails on any error, so that a lack of permission is never reported as a missing feature.
func (c *Cluster) discover(ctx context.Context) error {
	for _, find := range []func(context.Context) error{
		c.findVersions, c.findProduct, c.findRouter, c.findStorage, c.findDaemons, c.findRuntimeClasses, c.findNodes,
	} {
		if err := find(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) findVersions(ctx context.Context) error {
	get := func(path string) ([]byte, error) {
		return c.Clientset.Discovery().RESTClient().Get().AbsPath(path).DoRaw(ctx)
	}
	var server version.Info
	body, err := get("/version")
	if err == nil {
		err = json.Unmarshal(body, &server)
	}
	if err != nil {
		return err
	}
	c.Found.Kubernetes = server.GitVersion

	if _, err := get("/apis/" + agents.GroupVersion.String()); err != nil {
		return fmt.Errorf("it must serve %s; install Paddock or agent-sandbox: %w", agents.GroupVersion, err)
	}
	alpha, found := agents.GroupVersion.Group+"/v1alpha1", ""
	if _, err := get("/apis/" + alpha); err == nil {
		found = alpha + " is served"
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	c.record(V1Alpha1, found, alpha+" is not served")
	return nil
}

func (c *Cluster) findProduct(ctx context.Context) error {
	deployments, err := c.Clientset.AppsV1().Deployments(c.SystemNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var controller, guest string
	for _, deployment := range deployments.Items {
		container := deployment.Spec.Template.Spec.Containers[0]
		c.Found.Product = append(c.Found.Product, report.Component{Name: deployment.Name, Image: container.Image})
		if deployment.Labels[api.LabelComponent] != "controller" {
			continue
		}
		controller = "Deployment " + c.SystemNamespace + "/" + deployment.Name
		settings := release.SettingsOf(container)
		guest, c.Found.NetworkMode, c.allowedClasses = settings.GuestImage, settings.NetworkMode, settings.RuntimeKinds
		c.memorySleep, c.defaultClass = settings.MemorySleep, settings.DefaultClass
	}
	c.record(Paddock, controller, "no Paddock controller in the namespace "+c.SystemNamespace)
	c.record(Guest, guest, "no controller in the namespace "+c.SystemNamespace+" injects Paddock's guest")
	if controller != "" {
		c.UniquePodNames, err = podname.Needed(c.Kube.RESTMapper())
	}
	return err
}

func (c *Cluster) findRouter(ctx context.Context) error {
	service, found := "Service "+c.SystemNamespace+"/"+RouterService, ""
	if c.RouterURL != "" {
		found = "given by --router-url"
	} else if _, err := c.Clientset.CoreV1().Services(c.SystemNamespace).Get(ctx, RouterService, metav1.GetOptions{}); err == nil {
		found = service
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	c.record(Router, found, "no "+service+" and no --router-url")
	return nil
}

func (c *Cluster) findStorage(ctx context.Context) error {
	classes, err := c.Clientset.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	found, otherwise := "", "no default StorageClass"
	for _, class := range classes.Items {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" {
			continue
		}
		if policy := class.ReclaimPolicy; policy != nil && *policy == corev1.PersistentVolumeReclaimRetain {
			found, otherwise = "", "the default StorageClass "+class.Name+" has the reclaimPolicy Retain, so the suite would leave volumes behind"
			break
		}
		found = "StorageClass " + class.Name + " (" + class.Provisioner + ")"
	}
	c.record(Storage, found, otherwise)
	return nil
}

func (c *Cluster) findDaemons(ctx context.Context) error {
	daemons, err := c.Clientset.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var cilium, falco, agent, watch, intake string
	for _, daemon := range daemons.Items {
		pod := daemon.Spec.Template.Spec
		if containsAny(daemon.Name, cniNames) {
			c.Found.CNI = append(c.Found.CNI, report.Component{Name: daemon.Name, Image: pod.Containers[0].Image})
		}
		if daemon.Namespace == c.SystemNamespace && daemon.Labels[api.LabelComponent] == "node" {
			agent = "DaemonSet " + daemon.Name
			detection := release.DetectionOf(pod.Containers[0])
			if detection.GVisor {
				watch = "DaemonSet " + daemon.Name
			}
			if detection.Falco {
				intake = "DaemonSet " + daemon.Name
			}
		}
		for _, container := range pod.Containers {
			switch container.Name {
			case "cilium-agent":
				cilium = container.Image
			case "falco":
				falco = container.Image
			}
		}
	}
	if cilium == "" {
		if cilium, err = c.findCiliumNodes(ctx); err != nil {
			return err
		}
	}
	if len(c.Found.CNI) == 0 && c.CNI != "" {
		c.Found.CNI = []report.Component{{Name: c.CNI, Source: "given by --cni"}}
	}
	c.record(Cilium, cilium, "no DaemonSet runs cilium-agent, and there is no CiliumNode")
	c.record(Falco, falco, "no DaemonSet runs falco")
	c.record(NodeAgent, agent, "no Paddock node agent in the namespace "+c.SystemNamespace)
	c.record(GVisorWatch, watch, "the release does not have node.detection.gvisor=true")
	c.record(FalcoIntake, intake, "the release has neither node.detection.falcoHTTP nor node.detection.falcoSocket")
	return nil
}

// findCiliumNodes detects Cilium agents that run outside pods, by the CiliumNode objects that they register.
func (c *Cluster) findCiliumNodes(ctx context.Context) (string, error) {
	nodes := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "cilium.io/v2", Kind: "CiliumNodeList"}}
	err := c.Kube.List(ctx, nodes, client.Limit(1))
	if meta.IsNoMatchError(err) || err == nil && len(nodes.Items) == 0 {
		return "", nil
	} else if err != nil {
		return "", err
	}
	found := "CiliumNode " + nodes.Items[0].Name
	c.Found.CNI = append(c.Found.CNI, report.Component{Name: "cilium", Source: found})
	return found, nil
}

func (c *Cluster) findRuntimeClasses(ctx context.Context) error {
	classes, err := c.Clientset.NodeV1().RuntimeClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var names []string
	for _, class := range classes.Items {
		names = append(names, class.Name)
		c.Found.RuntimeClasses = append(c.Found.RuntimeClasses, report.RuntimeClass{Name: class.Name, Handler: class.Handler})
	}
	for _, name := range c.RuntimeClasses {
		if !slices.Contains(names, name) {
			return fmt.Errorf("--runtime-class %q is not among its classes %v", name, names)
		}
	}
	return nil
}

func (c *Cluster) findNodes(ctx context.Context) error {
	nodes, err := c.Clientset.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	index := map[report.Nodes]int{}
	for _, node := range nodes.Items {
		group := software(node.Status.NodeInfo)
		if _, seen := index[group]; !seen {
			index[group] = len(c.Found.Nodes)
			c.Found.Nodes = append(c.Found.Nodes, group)
		}
		c.Found.Nodes[index[group]].Count++
	}
	c.findMemorySleep(nodes.Items)
	c.findRoomToMove(nodes.Items)
	return c.sampleNodes(ctx, nodes.Items)
}

// findRoomToMove records whether there is a second node to move a sandbox to, and whether cordoning is allowed. It
// counts tainted nodes too, because a RuntimeClass may give its pods the toleration.
func (c *Cluster) findRoomToMove(nodes []corev1.Node) {
	var several, leave string
	if len(nodes) > 1 {
		several = fmt.Sprintf("%d nodes", len(nodes))
	}
	if c.MayCordon {
		leave = "given by --cordon"
	}
	c.record(TwoNodes, several, "the cluster has one node")
	c.record(Cordon, leave, "the suite cordons no node without --cordon")
}

func (c *Cluster) findMemorySleep(nodes []corev1.Node) {
	if !c.memorySleep {
		c.record(MemorySleep, "", "no controller runs with --memory-sleep=true")
		return
	}
	label, found := "the label "+api.LabelMemorySleep+"=true", ""
	if i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Labels[api.LabelMemorySleep] == "true" }); i >= 0 {
		found = "Node " + nodes[i].Name + " has " + label
	}
	c.record(MemorySleep, found, "no node has "+label)
}

func software(info corev1.NodeSystemInfo) report.Nodes {
	return report.Nodes{
		Kubelet: info.KubeletVersion, ContainerRuntime: info.ContainerRuntimeVersion,
		Kernel: info.KernelVersion, OS: info.OSImage, Architecture: info.Architecture,
	}
}
