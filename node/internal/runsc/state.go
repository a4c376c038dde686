package runsc

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// sandboxFile returns the name of one of a sandbox's files in runsc's folder.
func sandboxFile(id, extension string) string { return id + "_sandbox:" + id + extension }

func stateFile(id string) string { return sandboxFile(id, ".state") }

// SandboxOf returns the ID of the sandbox that has a container with this state file, or "" for any other file.
func SandboxOf(fileName string) string {
	name, isState := strings.CutSuffix(fileName, ".state")
	if _, id, found := strings.Cut(name, "_sandbox:"); found && isState {
		return id
	}
	return ""
}

// Has reports whether runsc still has state for a sandbox.
func (r *Runtime) Has(id string) bool {
	_, err := os.Stat(filepath.Join(r.Root, stateFile(id)))
	return err == nil
}

// Sandboxes returns the IDs of all sandboxes that runsc has state for.
func (r *Runtime) Sandboxes() (ids []string, err error) {
	entries, err := os.ReadDir(r.Root)
	for _, entry := range entries {
		if id, _, _ := strings.Cut(entry.Name(), "_"); entry.Name() == stateFile(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// PodOf returns the UID of the pod that containerd made a sandbox for. It fails while runsc is writing the state.
func (r *Runtime) PodOf(id string) (string, error) {
	text, err := os.ReadFile(filepath.Join(r.Root, stateFile(id)))
	if err != nil {
		return "", err
	}
	var state struct {
		Spec struct{ Annotations map[string]string }
	}
	err = json.Unmarshal(text, &state)
	return state.Spec.Annotations["io.kubernetes.cri.sandbox-uid"], err
}
