// Package runsc runs the node's own runsc on its sandboxes.
package runsc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
)

// Runtime is a runsc program and the folder in which it keeps its containers' state.
type Runtime struct {
	Path, Root string
	// Installed takes the place of Path on a node that got gVisor from the installer.
	Installed runscdir.Dir

	mu       sync.Mutex
	digested os.FileInfo
	digest   string
}

func (r *Runtime) run(ctx context.Context, args ...string) ([]byte, error) {
	return r.feed(ctx, nil, args...)
}

// feed takes a command whose last argument is a sandbox's ID.
func (r *Runtime) feed(ctx context.Context, input io.Reader, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	program := r.Path
	if version := r.Installed.For(r.Root, args[len(args)-1]); version != "" {
		program = r.Installed.Path(version, "runsc")
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"--root=" + r.Root}, args...)...)
	cmd.Stdin, cmd.Stderr = input, &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("runsc %s: %w: %.400s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return output, nil
}

// Checkpoint writes a sandbox's image into dir, and leaves the sandbox as it was. By default runsc would end the
// sandbox, even after a failed checkpoint.
func (r *Runtime) Checkpoint(ctx context.Context, id, dir string) error {
	args := []string{"checkpoint", "--leave-running", "--compression=none", "--image-path=" + dir}
	// The sandbox does the writing, so cached pages would count against its memory limit.
	if allowsDirectIO(dir) {
		args = append(args, "--direct")
	}
	_, err := r.run(ctx, append(args, id)...)
	return err
}

// Trace replaces a sandbox's trace session.
func (r *Runtime) Trace(ctx context.Context, id string, config []byte) error {
	_, err := r.feed(ctx, bytes.NewReader(config), "trace", "create", "--force", "--config=/dev/stdin", id)
	return err
}

// Kept returns the digest of each runsc that the installer keeps.
func (r *Runtime) Kept() (digests []string) {
	for _, version := range r.Installed.Versions() {
		digests = append(digests, runscdir.DigestPrefix+version)
	}
	return digests
}

// Digest identifies the program of a sandbox, or of new ones if id is empty. Only the very same one can restore what it saved.
func (r *Runtime) Digest(id string) (string, error) {
	if version := r.Installed.For(r.Root, id); version != "" {
		return runscdir.DigestPrefix + version, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := os.Open(r.Path)
	if err != nil {
		return "", fmt.Errorf("%w; set node.runscDir to the folder that holds runsc on the nodes", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if r.digested == nil || !os.SameFile(info, r.digested) || !info.ModTime().Equal(r.digested.ModTime()) {
		sum := sha256.New()
		if _, err := io.Copy(sum, file); err != nil {
			return "", err
		}
		r.digested, r.digest = info, runscdir.DigestPrefix+hex.EncodeToString(sum.Sum(nil))
	}
	return r.digest, nil
}

func (r *Runtime) controlSocket(id string) string { return filepath.Join(r.Root, "runsc-"+id+".sock") }

// Answers reports whether a sandbox's kernel is alive, paused or not.
func (r *Runtime) Answers(id string) bool {
	conn, err := net.Dial("unix", r.controlSocket(id))
	if err != nil {
		return !errors.Is(err, syscall.ECONNREFUSED) && r.Has(id)
	}
	_ = conn.Close()
	return true
}

func allowsDirectIO(dir string) bool {
	probe := filepath.Join(dir, "probe")
	defer os.Remove(probe)
	file, err := os.OpenFile(probe, os.O_CREATE|os.O_WRONLY|directIO, 0o600)
	return err == nil && file.Close() == nil
}
