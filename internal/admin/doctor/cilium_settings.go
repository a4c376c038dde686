package doctor

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const fixSocketLB = "Set socketLB.hostNamespaceOnly=true in Cilium's values, as docs/cilium.md says. If your cloud doesn't let you, use another CNI there."

// checkCilium reads the cilium-config ConfigMap, which exists whether Cilium's chart or a cloud provider installed
// Cilium.
func (e *exam) checkCilium(ctx context.Context) (string, error) {
	var config corev1.ConfigMap
	if err := e.Kube.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "cilium-config"}, &config); err != nil {
		return "There is no cilium-config to look at.", client.IgnoreNotFound(err)
	}
	settings, kind := config.Data, e.settings.RuntimeKinds[e.settings.DefaultClass]
	inSockets := settings["bpf-lb-sock"] == "true" || settings["kube-proxy-replacement"] == "true" || settings["kube-proxy-replacement"] == "strict"
	if e.socketLB = inSockets && settings["bpf-lb-sock-hostns-only"] != "true" && kind != "" && kind != "runc"; e.socketLB {
		e.add(Warning, "Cilium translates Services' addresses in the node's sockets, which gVisor and Kata don't use. Sandboxes may not reach egress.", fixSocketLB)
	}
	if e.settings.UniqueLabels && !strings.Contains(strings.ReplaceAll(settings["labels"], `\`, ""), "!agents.x-k8s.io") {
		e.add(Warning, "Each sandbox's labels take one of Cilium's identities, of which there are about 65,000.",
			"Set Cilium's labels as docs/cilium.md says. Where you can't, as on GKE, set controller.uniqueLabels=false.")
	}
	return "Cilium's settings suit sandboxes.", nil
}

// fixUnreachableEgress returns the advice for a sandbox that cannot reach egress. If Cilium's socket load balancing is
// the likely cause, it returns the fix for that instead of the usual advice.
func (e *exam) fixUnreachableEgress(usual string) string {
	if e.socketLB {
		return fixSocketLB
	}
	return usual
}
