package sleepwire

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// The folders under a node's state folder, which only root can enter.
const (
	PodsDir      = "pods"
	SnapshotsDir = "snapshots"
)

var validUID = regexp.MustCompile(`^[0-9a-f][0-9a-f-]{7,63}$`)

// IsUID reports whether text has the shape of an object's UID, and so is safe as a file name.
func IsUID(text string) bool { return validUID.MatchString(text) }

// Pod is the folder through which the node agent and the runsc wrapper exchange information about one pod.
type Pod struct {
	Dir string
	// Sandbox is written by the wrapper when it creates the pod's sandbox.
	Sandbox File[Sandbox]
	// Hold exists while the node agent keeps the sandbox paused. The wrapper then starts nothing in the pod.
	Hold File[Hold]
	// Frozen exists while the node agent may have frozen the guest. The wrapper does not read it.
	Frozen File[Hold]
	// Dismissed is written by the node agent when a paused sandbox should end. The wrapper then kills it.
	Dismissed File[bool]
	// Ticket is written by the node agent, once it has checked that the pod may start from a snapshot.
	Ticket File[Ticket]
	// Fence is written by the node agent for a waiting pod. It holds egress's address, so that the wrapper can run the
	// fence check before a Ticket arrives.
	Fence File[string]
	// Bell is rung by the node agent after it writes Ticket or Fence.
	Bell Bell
	// Unfenced is written by the wrapper while the fence check is failing, and says why.
	Unfenced File[string]
	// Outcome is written by the wrapper, once.
	Outcome File[Outcome]
}

// PodIn returns the folder of the pod with a UID that has passed IsUID or comes from the API server.
func PodIn(stateDir, uid string) Pod {
	dir := filepath.Join(stateDir, PodsDir, uid)
	return Pod{
		Dir: dir, Sandbox: File[Sandbox](dir + "/sandbox.json"), Hold: File[Hold](dir + "/hold.json"), Ticket: File[Ticket](dir + "/ticket.json"),
		Unfenced: File[string](dir + "/unfenced.json"), Outcome: File[Outcome](dir + "/outcome.json"),
		Frozen: File[Hold](dir + "/frozen.json"), Dismissed: File[bool](dir + "/dismissed.json"),
		Fence: File[string](dir + "/fence.json"), Bell: Bell(dir + "/bell"),
	}
}

// Bell is the path of a named pipe through which the node agent tells the wrapper that it has written a file. Only the
// files decide what happens. Without the bell, the wrapper would just notice them later, at its next poll.
type Bell string

// Sandbox holds what is needed to run runsc commands on a pod's gVisor sandbox.
type Sandbox struct {
	ID     string `json:"id"`
	Bundle string `json:"bundle"`
	// Flags are runsc's own, which come before its command.
	Flags []string `json:"flags"`
}

// Hold names the SandboxSnapshot that a sandbox is paused or frozen for.
type Hold struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	// Brief means that the sandbox carries on once it is saved.
	Brief bool `json:"brief,omitempty"`
}

// Ticket is the node agent's permission for the wrapper to restore a snapshot into one pod.
type Ticket struct {
	// Snapshot is a folder in SnapshotsDir.
	Snapshot string `json:"snapshot"`
	// Egress is egress's address. If it is set, the fence check must pass against it before anything runs in the pod.
	Egress string `json:"egress,omitempty"`
}

// Outcome is how a restore ended.
type Outcome struct {
	Restored bool `json:"restored"`
	// Error is empty if the pod was stopped before a restore was tried.
	Error string `json:"error,omitempty"`
}

// File is the path of a JSON file that is replaced atomically, so readers never see a partial one.
type File[T any] string

// Read returns an error that matches fs.ErrNotExist if there is no file.
func (f File[T]) Read() (value T, err error) {
	text, err := os.ReadFile(string(f))
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("%s: %w", f, err)
	}
	return value, nil
}

// Exists reports whether the file is there.
func (f File[T]) Exists() bool {
	_, err := os.Lstat(string(f))
	return err == nil
}

// Write replaces the file, and makes its folder if needed.
func (f File[T]) Write(value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	dir := filepath.Dir(string(f))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(text)
	if err := errors.Join(err, temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), string(f))
}

// Remove deletes the file if it is there.
func (f File[T]) Remove() error { return os.RemoveAll(string(f)) }
