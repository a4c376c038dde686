package integration

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
)

const withGuest = "metadata: {annotations: {" + api.AnnotationGuest + ": inject}}, "

func TestEveryKindOfSandboxIsClosedByDefault(t *testing.T) {
	w := shared(t)
	w.create("SandboxTemplate", "base", withGuest+spec(plainPod))
	w.pool(1)
	w.warm(1)
	w.claim("warm")
	w.version = alpha
	w.claim("cold", "warmpool: none")
	w.create("Sandbox", "bare", withGuest+spec(plainPod))
	w.claimIs("warm", "Isolated=True/GVisor")
	for _, name := range []string{w.served("warm").Name, "cold", "bare"} {
		pod := await[corev1.Pod](w, name)
		main := pod.Spec.Containers[0]
		w.equal(name, []any{
			*pod.Spec.RuntimeClassName, *pod.Spec.SecurityContext.SeccompProfile.LocalhostProfile, pod.Annotations["dev.gvisor.flag.oci-seccomp"],
			*pod.Spec.AutomountServiceAccountToken, main.SecurityContext.Capabilities.Drop, pod.Spec.DNSConfig.Nameservers,
			slices.Contains(main.Env, corev1.EnvVar{Name: "https_proxy", Value: "http://" + egressAddress + ":3128"}),
			strings.Contains(strings.Join(main.Command, " "), "--egress "+egressAddress),
		}, []any{"gvisor", "paddock/gvisor.json", "true", false, []corev1.Capability{"NET_RAW"}, []string{egressAddress}, true, true})
	}
}

func TestTheFenceCheckPrecedesOtherContainers(t *testing.T) {
	w := shared(t)
	w.create("Sandbox", "box", withGuest+spec(`podTemplate: {spec: {initContainers: [{name: setup, image: app}], containers: [{name: main, image: "app:1"}]}}`))
	first := await[corev1.Pod](w, "box").Spec.InitContainers[0]
	w.equal("the first command", first.Command, []string{"/paddock-guest", "fence", "--egress", egressAddress})
}

// This API server has no admission policies, as if someone had removed them.
func TestTheControllerRefusesUnsafePodsByItself(t *testing.T) {
	w := shared(t)
	w.sandbox("host", `podTemplate: {spec: {hostNetwork: true, containers: [{name: main, image: "app:1"}]}}`)
	w.sandboxIs("host", "Ready=False", "Stuck=True/Refused")
	w.equal("a pod exists", w.exists("Pod", "host"), false)

	w.template(`podTemplate: {spec: {containers: [{name: main, image: "app:1", securityContext: {privileged: true}}]}}`)
	w.coldClaim("job")
	w.stuck("job", api.ReasonRefused, api.LabelAllowPrivileged)
	w.patch("Namespace", w.namespace, `metadata: {labels: {`+api.LabelAllowPrivileged+`: "true"}}`)
	w.proceeds("job")

	w.coldClaim("sly", "additionalPodMetadata: {annotations: {dev.gvisor.flag.network: host}}")
	w.claimIs("sly", "Ready=False/InvalidMetadata")
}

func TestWeakerIsolationIsShown(t *testing.T) {
	w := exclusive(t)
	w.start(faults{}, "--runtime-class=", "--require-isolation=false")
	w.sandbox("plain", plainPod)
	w.sandboxIs("plain", "Ready=True", "Isolated=False/Unisolated")
	w.equal("profile", *await[corev1.Pod](w, "plain").Spec.SecurityContext.SeccompProfile.LocalhostProfile, "paddock/runc.json")

	w.restart(faults{}, "--fence-check=false")
	w.sandbox("unchecked", plainPod)
	w.sandboxIs("unchecked", "Isolated=False/Unfenced")

	// A setting vouches only for the pods that start under it.
	w.restart(faults{})
	w.sandbox("later", plainPod)
	w.sandboxIs("later", "Isolated=True/GVisor")
	w.settle()
	w.sandboxIs("unchecked", "Isolated=False/Unfenced")
	w.sandboxIs("plain", "Isolated=False/Unisolated")
}
