package isolation

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// unsafe holds edits to a pod that admission must refuse, by name.
type unsafe map[string]func(pod *corev1.PodSpec)

var reservedKeys = []string{api.LabelFence, "dev.gvisor.flag.oci-seccomp", "io.katacontainers.config.hypervisor.kernel_params", "k8s.v1.cni.cncf.io/networks"}

var admissionCases = []suite.Case{
	admission("host-access", "the node's namespaces, ports and files", unsafe{
		"hostNetwork": func(p *corev1.PodSpec) { p.HostNetwork = true },
		"hostPID":     func(p *corev1.PodSpec) { p.HostPID = true },
		"hostIPC":     func(p *corev1.PodSpec) { p.HostIPC = true },
		"a hostPort": func(p *corev1.PodSpec) {
			p.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
		},
		"a hostPath":    withVolume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}),
		"an NFS volume": withVolume(corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nfs.invalid", Path: "/"}}),
		"a probe that names a host": func(p *corev1.PodSpec) {
			p.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Host: "host.invalid", Port: intstr.FromInt32(80)}}}
		},
	}.check),
	admission("privileges", "privileged containers, powerful capabilities and the cluster's priority", unsafe{
		"privileged": func(p *corev1.PodSpec) {
			p.Containers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
		},
		"a privileged init container": func(p *corev1.PodSpec) {
			p.InitContainers = []corev1.Container{{Name: "init", Image: p.Containers[0].Image, SecurityContext: &corev1.SecurityContext{Privileged: new(true)}}}
		},
		"SYS_ADMIN": func(p *corev1.PodSpec) {
			p.Containers[0].SecurityContext.Capabilities.Add = []corev1.Capability{"SYS_ADMIN"}
		},
		"NET_RAW": func(p *corev1.PodSpec) {
			p.Containers[0].SecurityContext.Capabilities.Add = []corev1.Capability{"NET_RAW"}
		},
		"an unmasked /proc":    func(p *corev1.PodSpec) { p.Containers[0].SecurityContext.ProcMount = new(corev1.UnmaskedProcMount) },
		"system-node-critical": func(p *corev1.PodSpec) { p.PriorityClassName = "system-node-critical" },
	}.check),
	admission("weaker-runtime", "a RuntimeClass or a seccomp profile that is not allowed", unsafe{
		"an unlisted RuntimeClass": func(p *corev1.PodSpec) { p.RuntimeClassName = new("conformance-unlisted") },
		"an Unconfined pod": func(p *corev1.PodSpec) {
			p.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined}
		},
		"a container with an unlisted profile": func(p *corev1.PodSpec) {
			p.Containers[0].SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeLocalhost, LocalhostProfile: new("conformance-unlisted.json")}
		},
	}.check),
	admission("reserved-keys", "pod labels and annotations that steer Paddock, a runtime or a CNI, also through a claim", refusesReservedKeys),
	admission("policy-escapes", "an unmanaged network, and a claim that chooses its policy", func(t *suite.T) {
		template := fixture.Template(t, fixture.Idle(t))
		claim := fixture.Claim(fixture.Pool(template, 0), "claim")
		expectDenied(t, template, "networkPolicyManagement: Unmanaged", func() { template.Spec.NetworkPolicyManagement = extensions.Unmanaged })
		expectDenied(t, claim, "the annotation "+api.AnnotationPolicy, func() { claim.Annotations = map[string]string{api.AnnotationPolicy: "open"} })
	}),
}

// emptyNamespace is shared by all admission cases. They make only dry runs, which leave nothing behind.
var emptyNamespace = suite.Shared[string]{Name: "an empty namespace", Make: (*suite.T).Namespace}

func admission(name, what string, run func(*suite.T)) suite.Case {
	return suite.Case{
		Name:      "admission-refuses-" + name,
		Behaviour: "Admission refuses " + what + ".",
		Needs:     needsPaddock,
		Fix:       "Set isolation.admission=true, check that the paddock-* ValidatingAdmissionPolicies have their bindings, and that nothing gives new namespaces the paddock.dev/allow-* labels.",
		Run: func(t *suite.T) {
			t.Join(emptyNamespace.Get(t))
			run(t)
		},
	}
}

func withVolume(source corev1.VolumeSource) func(*corev1.PodSpec) {
	return func(p *corev1.PodSpec) { p.Volumes = []corev1.Volume{{Name: "volume", VolumeSource: source}} }
}

func (u unsafe) check(t *suite.T) {
	for _, setting := range slices.Sorted(maps.Keys(u)) {
		expectPodDenied(t, setting, func(pod *agents.PodTemplate) { u[setting](&pod.Spec) })
	}
}

func refusesReservedKeys(t *suite.T) {
	for _, key := range reservedKeys {
		keys := map[string]string{key: "x"}
		expectPodDenied(t, "the pod label "+key, func(pod *agents.PodTemplate) { pod.Metadata.Labels = keys })
		expectPodDenied(t, "the pod annotation "+key, func(pod *agents.PodTemplate) { pod.Metadata.Annotations = keys })
		claim := fixture.Claim(fixture.Pool(fixture.Template(t, fixture.Idle(t)), 0), "claim")
		expectDenied(t, claim, "the pod annotation "+key, func() { claim.Spec.AdditionalPodMetadata.Annotations = keys })
	}
}

func expectPodDenied(t *suite.T, setting string, edit func(*agents.PodTemplate)) {
	template, sandbox := fixture.Template(t, fixture.Idle(t)), fixture.Sandbox(t, "bare", fixture.Idle(t))
	expectDenied(t, template, setting, func() { edit(&template.Spec.PodTemplate) })
	expectDenied(t, sandbox, setting, func() { edit(&sandbox.Spec.PodTemplate) })
}

// expectDenied checks that object is admitted before the edit, and denied after it. A schema validation error does not
// count as a denial.
func expectDenied(t *suite.T, object client.Object, setting string, edit func()) {
	t.Must(dryRun(t, object), "have "+suite.Describe(object)+" admitted without "+setting)
	edit()
	seen := answer(dryRun(t, object))
	t.Expect(strings.Contains(seen, "denied"), "admission to deny "+suite.Describe(object)+" with "+setting, "%s", seen)
}

func dryRun(t *suite.T, object client.Object) error {
	return t.Kube.Create(t.Ctx, object.DeepCopyObject().(client.Object), client.DryRunAll)
}

func answer(err error) string {
	if err == nil {
		return "it was accepted"
	}
	return err.Error()
}
