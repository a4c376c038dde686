// Package volumes parses the list of volumes that a claim mounts. A volume is a named PersistentVolumeClaim that
// outlives sandboxes.
package volumes

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxMounts is how many volumes one sandbox may have.
const MaxMounts = 16

// PodPrefix starts the name that such a volume has in a pod.
const PodPrefix = "paddock-volume-"

var reservedPath = regexp.MustCompile(`^/($|[.]paddock|(proc|sys|dev)(/|$))`)

// Mount is one entry of a claim's annotation.
type Mount struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// CheckName refuses what cannot name a volume.
func CheckName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%.80q cannot name a volume: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}

// Encode returns the text of the annotation, which is empty for no mounts.
func Encode(mounts []Mount) (string, error) {
	if len(mounts) == 0 {
		return "", nil
	}
	text, _ := json.Marshal(mounts) // It has only strings and booleans.
	_, err := Parse(string(text))
	return string(text), err
}

// Parse reads the annotation. The paths that it returns are clean, and none is inside another.
func Parse(text string) (mounts []Mount, err error) {
	if text == "" {
		return nil, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&mounts); err != nil {
		return nil, fmt.Errorf(`write the volumes as [{"name": "data", "path": "/data", "readOnly": false}]: %w`, err)
	}
	if len(mounts) > MaxMounts {
		return nil, fmt.Errorf("a sandbox may have %d volumes, not %d", MaxMounts, len(mounts))
	}
	for i, mount := range mounts {
		if err := CheckName(mount.Name); err != nil {
			return nil, err
		}
		mounts[i].Path = path.Clean(mount.Path)
		// The path becomes part of the guest's command line, in which the kubelet expands $(NAME).
		if !path.IsAbs(mount.Path) || len(mount.Path) > 1024 || strings.ContainsAny(mount.Path, ":$") ||
			strings.ContainsFunc(mount.Path, unicode.IsControl) {
			return nil, fmt.Errorf("the volume %s cannot be at %.80q: give an absolute path with no colon or dollar sign, such as /data", mount.Name, mount.Path)
		}
		if reservedPath.MatchString(mounts[i].Path) {
			return nil, fmt.Errorf("the volume %s cannot be at %s, which the sandbox needs: choose a folder such as /data",
				mount.Name, mount.Path)
		}
		for _, other := range mounts[:i] {
			if other.Name == mount.Name || Holds(other.Path, mounts[i].Path) || Holds(mounts[i].Path, other.Path) {
				return nil, fmt.Errorf("%s at %s and %s at %s overlap: mount each volume once, in a folder of its own",
					other.Name, other.Path, mount.Name, mount.Path)
			}
		}
	}
	return mounts, nil
}

// Holds reports whether the path name is folder itself or lies inside it. Both paths must be clean.
func Holds(folder, name string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// In returns the names of the volumes that a pod has because its claim asked for them.
func In(pod *corev1.PodSpec) (names []string) {
	for _, volume := range pod.Volumes {
		if volume.PersistentVolumeClaim != nil && strings.HasPrefix(volume.Name, PodPrefix) {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}
