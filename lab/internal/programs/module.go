package programs

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// module is a set of programs whose versions are pinned by the Go module lab/programs/<name>.
type module struct {
	name     string
	programs map[string]string // path in the cache entry to main package
	api      bool              // needed even without a node
	cgo      bool
	tags     string
	ldflags  string
	patch    patch
}

// patch replaces text in one file of a dependency.
type patch struct{ file, from, to string }

// install builds the programs unless the cache has them for this very pin and recipe.
func (m module) install(ctx context.Context, checkout, cacheDir string) (string, error) {
	source := filepath.Join(checkout, "lab", "programs", m.name)
	pin, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cacheDir, "programs", m.name+"-"+cache.Key(string(pin), fmt.Sprint(m)))
	return dir, cache.Fill(dir, func() error {
		work := filepath.Join(dir, "source")
		defer os.RemoveAll(work)
		if err := os.CopyFS(work, os.DirFS(source)); err != nil {
			return err
		}
		if err := m.applyPatch(ctx, work); err != nil {
			return err
		}
		for _, program := range slices.Sorted(maps.Keys(m.programs)) {
			if err := m.build(ctx, work, program, dir); err != nil {
				return err
			}
		}
		return nil
	})
}

func (m module) applyPatch(ctx context.Context, work string) error {
	if m.patch.file == "" {
		return nil
	}
	run.Progress("fetching %s", m.name)
	if err := run.Quiet(m.goCommand(ctx, work, "mod", "vendor")); err != nil {
		return err
	}
	file := filepath.Join(work, "vendor", m.patch.file)
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if !strings.Contains(string(text), m.patch.from) {
		return fmt.Errorf("%s no longer contains %q; update its patch in lab/internal/programs/pins.go", m.patch.file, m.patch.from)
	}
	return os.WriteFile(file, []byte(strings.Replace(string(text), m.patch.from, m.patch.to, 1)), 0o644)
}

func (m module) build(ctx context.Context, work, program, dir string) error {
	run.Progress("building %s (once; it is cached afterwards)", program)
	done := make(chan error, 1)
	go func() {
		done <- run.Quiet(m.goCommand(ctx, work, "build", "-trimpath", "-buildvcs=false", "-tags="+m.tags,
			"-ldflags=-s -w "+m.ldflags, "-o", filepath.Join(dir, program), m.programs[program]))
	}()
	for start := time.Now(); ; {
		select {
		case err := <-done:
			return err
		case <-time.After(30 * time.Second):
			run.Progress("  still building %s (%s)", program, time.Since(start).Round(time.Second))
		}
	}
}

func (m module) goCommand(ctx context.Context, work string, args ...string) *exec.Cmd {
	cgo := "CGO_ENABLED=0"
	if m.cgo {
		cgo = "CGO_ENABLED=1"
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = work
	cmd.Env = append(cmd.Environ(), cgo, "GOWORK=off")
	return cmd
}
