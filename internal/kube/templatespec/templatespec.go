// Package templatespec writes the SandboxTemplate and the SandboxWarmPool for an image, for the CLI and the builder
// alike.
package templatespec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// DefaultUser is the UID that a sandbox runs as unless its image or its build recipe names a user.
const DefaultUser = 1000

const (
	// DefaultWorkDir is the work folder of a sandbox whose image and recipe name none.
	DefaultWorkDir = "/workspace"
	defaultHome    = "/home/sandbox"
	// leastGrowth is how many extra spares a small pool may grow by under demand. A pool larger than this may double.
	leastGrowth = 4
)

// rootCapabilities are the capabilities that container runtimes give root by default, except NET_RAW.
var rootCapabilities = []corev1.Capability{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// Environment is an image, and how to run it.
type Environment struct {
	Namespace, Name, Image string
	v1alpha1.TemplateSettings
	// Env adds to or overrides the image's environment variables.
	Env []corev1.EnvVar
	// User is the account that commands run as.
	User guestwire.Account
	// WorkDir and Architecture may be empty.
	WorkDir, Architecture string
	// Command is started if Start is empty.
	Command []string
}

// Template returns the SandboxTemplate. Unless it is for root, it meets the restricted Pod Security Standard.
func (e Environment) Template() *extensions.SandboxTemplate {
	template := &extensions.SandboxTemplate{
		TypeMeta:   metav1.TypeMeta{APIVersion: extensions.GroupVersion.String(), Kind: "SandboxTemplate"},
		ObjectMeta: e.metadata(map[string]string{api.AnnotationGuest: api.GuestInject, api.AnnotationEntrypoint: api.EntrypointSkip}),
	}
	template.Spec.PodTemplate = agents.PodTemplate{Spec: e.Pod()}
	return template
}

// WarmPool returns the SandboxWarmPool, which has the template's name.
func (e Environment) WarmPool() *extensions.SandboxWarmPool {
	most := strconv.Itoa(int(e.Pool + max(e.Pool, leastGrowth)))
	return &extensions.SandboxWarmPool{
		TypeMeta:   metav1.TypeMeta{APIVersion: extensions.GroupVersion.String(), Kind: "SandboxWarmPool"},
		ObjectMeta: e.metadata(map[string]string{api.AnnotationRollingUpdate: "true", api.AnnotationMaxReplicas: most}),
		Spec:       extensions.SandboxWarmPoolSpec{Replicas: new(e.Pool), SandboxTemplateRef: extensions.Reference{Name: e.Name}},
	}
}

func (e Environment) metadata(annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Name, Labels: map[string]string{api.LabelManagedTemplate: "true"}, Annotations: annotations}
}

// Pod returns the spec of the template's pods.
func (e Environment) Pod() corev1.PodSpec {
	// A work folder of "/" could not be saved, and a home folder of "/" could not be written.
	workDir, home := e.WorkDir, e.User.Home
	if workDir == "" || workDir == "/" {
		workDir = DefaultWorkDir
	}
	if home == "" || home == "/" {
		home = defaultHome
	}
	uid, gid := int64(e.User.UID), int64(e.User.GID)
	pod := corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(5)),
		SecurityContext:               &corev1.PodSecurityContext{RunAsNonRoot: new(true), RunAsUser: &uid, RunAsGroup: &gid, FSGroup: new(cmp.Or(gid, DefaultUser))},
		Containers: []corev1.Container{{
			Name: "sandbox", Image: e.Image, WorkingDir: workDir, Command: e.command(), Env: e.env(home), Resources: e.resources(),
			SecurityContext: &corev1.SecurityContext{
				ReadOnlyRootFilesystem: new(!e.Root), AllowPrivilegeEscalation: new(e.Root),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
	if e.Root {
		pod.SecurityContext.RunAsNonRoot, pod.SecurityContext.RunAsUser, pod.SecurityContext.RunAsGroup = nil, new(int64(0)), new(int64(0))
		pod.Containers[0].SecurityContext.Capabilities.Add = rootCapabilities
	}
	if e.Architecture != "" {
		pod.NodeSelector = map[string]string{corev1.LabelArchStable: e.Architecture}
	}
	// The controller adds a volume for the work folder, unless the work folder is inside one of the folders added here.
	addSeededFolder(&pod, "tmp", "/tmp")
	if !volumes.Holds(workDir, home) && !volumes.Holds("/tmp", home) {
		addSeededFolder(&pod, "home", home)
	}
	return pod
}

// addSeededFolder mounts an emptyDir at a folder, which makes it writable and keeps it through sleep. The volume is
// initially filled with the image's files at that path.
func addSeededFolder(pod *corev1.PodSpec, name, folder string) {
	name = api.SeededVolumePrefix + name
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: folder})
}

// otherUser returns the user that commands run as in a sandbox whose container runs as root. It returns "" if there is
// no need to switch users.
func (e Environment) otherUser() string {
	if !e.Root || e.User.UID == 0 {
		return ""
	}
	return cmp.Or(e.User.Name, strconv.Itoa(int(e.User.UID)))
}

func (e Environment) command() []string {
	program := e.Command
	if e.Start != "" {
		program = []string{"/bin/sh", "-c", e.Start}
	}
	if len(program) == 0 {
		return nil
	}
	command := []string{guestwire.Program, "start", e.otherUser()}
	for _, word := range program {
		command = append(command, literal(word))
	}
	return command
}

func (e Environment) env(home string) (env []corev1.EnvVar) {
	own := []corev1.EnvVar{
		{Name: "HOME", Value: home}, {Name: "USER", Value: cmp.Or(e.User.Name, "sandbox")}, {Name: "PYTHONUNBUFFERED", Value: "1"},
		{Name: guestwire.EnvReady, Value: e.Ready}, {Name: guestwire.EnvDefaultUser, Value: e.otherUser()},
	}
	if e.otherUser() != "" {
		own = own[2:] // Drop HOME and USER. The runtime sets root's home, and the guest sets the other user's.
	}
	for _, variable := range own {
		if variable.Value != "" && !e.sets(variable.Name) {
			env = append(env, corev1.EnvVar{Name: variable.Name, Value: literal(variable.Value)})
		}
	}
	for _, variable := range e.Env {
		env = append(env, corev1.EnvVar{Name: variable.Name, Value: literal(variable.Value)})
	}
	return env
}

// UsersEnv returns the variables that a user or an image set on the container of a template from this package. It
// leaves out those that Environment.env adds, and undoes the escaping of "$".
func UsersEnv(container corev1.Container) (env []corev1.EnvVar) {
	for _, variable := range container.Env {
		if variable.ValueFrom == nil && !slices.Contains([]string{"HOME", "USER", "PYTHONUNBUFFERED", guestwire.EnvReady, guestwire.EnvDefaultUser}, variable.Name) {
			env = append(env, corev1.EnvVar{Name: variable.Name, Value: strings.ReplaceAll(variable.Value, "$$", "$")})
		}
	}
	return env
}

func (e Environment) sets(name string) bool {
	return slices.ContainsFunc(e.Env, func(variable corev1.EnvVar) bool { return variable.Name == name })
}

// literal escapes text so that the kubelet does not expand $(NAME) or $$ in it.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func (e Environment) resources() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
			corev1.ResourceEphemeralStorage: resource.MustParse("64Mi"),
		},
		Limits: corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(e.MilliCPU, resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(e.MemoryMiB<<20, resource.BinarySI),
			corev1.ResourceEphemeralStorage: resource.MustParse("4Gi"),
		},
	}
}
