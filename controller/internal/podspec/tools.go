package podspec

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// envGitConfig is how git hands its -c options to its children. Unlike GIT_CONFIG_COUNT, it is not one that an
// image or a user would set too, and git reads both.
const envGitConfig = "GIT_CONFIG_PARAMETERS"

// trustOwnFolders lets git use a repository at the top of the work folder or of a volume. Root owns those
// folders whoever the container runs as, so git would refuse them for "dubious ownership".
func trustOwnFolders(spec *corev1.PodSpec, hasGuest bool) {
	for _, container := range containersOf(spec) {
		var folders []string
		if container.WorkingDir != "" {
			folders = append(folders, path.Join("/", container.WorkingDir))
		} else if hasGuest && len(spec.Containers) > 0 && container == &spec.Containers[0] {
			folders = append(folders, defaultWorkDir)
		}
		for _, mount := range container.VolumeMounts {
			// A repository that another user has put in /tmp is the very thing that git's check is for.
			if folder := path.Join("/", mount.MountPath); folder != "/tmp" && !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
		for i, folder := range folders {
			// Git reads these as a shell's quoted words, after the kubelet has expanded $(NAME) and $$.
			folders[i] = "'safe.directory=" + strings.NewReplacer("'", `'\''`, "$", "$$").Replace(folder) + "'"
		}
		if len(folders) > 0 && !setsEnv(container, envGitConfig) {
			container.Env = append(container.Env, corev1.EnvVar{Name: envGitConfig, Value: strings.Join(folders, " ")})
		}
	}
}
