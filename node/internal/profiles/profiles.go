// Package profiles keeps the release's seccomp profiles in the kubelet's folder.
package profiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const mode = 0o644

// Installer copies the .json files of one folder into another. It removes none, because
// a pod that names a profile from an earlier release needs it at every restart.
type Installer struct {
	source, target string

	mu      sync.Mutex
	problem error
}

// New returns an Installer that is not ready until it has run.
func New(source, target string) *Installer {
	return &Installer{source: source, target: target, problem: errors.New("the seccomp profiles are not installed yet")}
}

// Run installs the profiles, then repairs and updates them at each interval until ctx ends.
func (i *Installer) Run(ctx context.Context, interval time.Duration) {
	for {
		i.record(i.install())
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}

// Ready returns nil if the last pass left every profile in place, and otherwise the cause.
func (i *Installer) Ready() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.problem
}

func (i *Installer) record(problem error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if problem != nil && fmt.Sprint(i.problem) != problem.Error() {
		slog.Error("cannot install the seccomp profiles", "error", problem)
	}
	i.problem = problem
}

func (i *Installer) install() error {
	source := os.DirFS(i.source)
	names, _ := fs.Glob(source, "*.json") // Only a bad pattern is an error.
	if len(names) == 0 {
		return fmt.Errorf("%s has no .json profiles; mount the release's ConfigMap there", i.source)
	}
	var problems []error
	for _, name := range names {
		text, err := fs.ReadFile(source, name)
		if err == nil {
			err = place(filepath.Join(i.target, name), text)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// place replaces a file in one step, so that a starting container never reads half a profile.
func place(path string, text []byte) error {
	if intact(path, text) {
		return nil
	}
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	slog.Info("installed a seccomp profile", "path", path)
	return nil
}

func intact(path string, text []byte) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode() != mode || info.Size() != int64(len(text)) {
		return false
	}
	have, err := os.ReadFile(path)
	return err == nil && bytes.Equal(have, text)
}
