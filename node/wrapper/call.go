//go:build linux

package wrapper

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// call is one of the shim's calls to runsc.
type call struct {
	flags   []string
	command string
	rest    []string

	// These come from the container's bundle, which containerd writes.
	bundle, podUID, hint, network string
	isSandbox                     bool
	// savedBy is the digest of the runsc that saved the memory which the pod is to take over.
	sandboxID, savedBy string
	// mounts has the source of each of the container's mounts.
	mounts []string

	stateDir string
	pod      sleepwire.Pod
}

// parse relies on the shim writing each of runsc's own flags as one argument.
func parse(args []string) *call {
	i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if i < 0 {
		return &call{flags: args}
	}
	return &call{flags: args[:i], command: args[i], rest: args[i+1:]}
}

func (c *call) args(extraFlags ...string) []string {
	return slices.Concat(c.flags, extraFlags, []string{c.command}, c.rest)
}

// id is the container's, after which containerd names its bundle.
func (c *call) id() string { return filepath.Base(c.bundle) }

// logFile is in the bundle of the container that the call is about.
func logFile(flags []string) string { return flagValue(flags, "--log=") }

func flagValue(flags []string, prefix string) string {
	for _, flag := range flags {
		if value, ok := strings.CutPrefix(flag, prefix); ok {
			return value
		}
	}
	return ""
}

// readBundle fills in the call from the container's OCI bundle. It reports whether the pod has
// sleepwire.AnnotationHint, which marks the pods that the wrapper handles.
func (c *call) readBundle() bool {
	c.bundle = filepath.Dir(logFile(c.flags))
	text, err := os.ReadFile(filepath.Join(c.bundle, "config.json"))
	var spec struct {
		Annotations map[string]string
		Mounts      []struct{ Source string }
		Linux       struct{ Namespaces []struct{ Type, Path string } }
	}
	if err != nil || !slices.Contains(c.rest, c.id()) || json.Unmarshal(text, &spec) != nil {
		return false
	}
	c.podUID, c.hint = spec.Annotations["io.kubernetes.cri.sandbox-uid"], spec.Annotations[sleepwire.AnnotationHint]
	c.sandboxID, c.savedBy = spec.Annotations["io.kubernetes.cri.sandbox-id"], spec.Annotations[sleepwire.AnnotationRunsc]
	c.isSandbox = spec.Annotations["io.kubernetes.cri.container-type"] == "sandbox"
	for _, namespace := range spec.Linux.Namespaces {
		if namespace.Type == "network" {
			c.network = namespace.Path
		}
	}
	for _, mount := range spec.Mounts {
		c.mounts = append(c.mounts, mount.Source)
	}
	return c.hint != "" && sleepwire.IsUID(c.podUID)
}

// logEntry is a line of runsc's log, where the shim looks for the cause of a failure.
type logEntry struct {
	Message string    `json:"msg"`
	Level   string    `json:"level"`
	Time    time.Time `json:"time"`
}

// refuse writes cause to runsc's log, from which the shim reports it to the kubelet, and returns it.
func (c *call) refuse(cause error) error {
	if log, err := os.OpenFile(logFile(c.flags), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		defer log.Close()
		_ = json.NewEncoder(log).Encode(logEntry{cause.Error(), "error", time.Now()})
	}
	return cause
}

// lastError returns the latest error in the log of a call with these flags, or "".
func lastError(flags []string) (message string) {
	text, _ := os.ReadFile(logFile(flags))
	for line := range strings.Lines(string(text)) {
		var entry logEntry
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Level == "error" {
			message = entry.Message
		}
	}
	return message
}
