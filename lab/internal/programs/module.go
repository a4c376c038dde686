package programs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/build/gobuild"
	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// module is a set of programs whose versions are pinned by a Go module.
type module struct {
	name     string
	pin      string            // the module's folder in the checkout, if it is not lab/programs/<name>
	programs map[string]string // maps each program's path in the cache entry to its main package
	api      bool              // needed even without a node
	cgo      bool
	tags     string
	ldflags  string
	// noInlining is a pattern of packages to compile without inlining. That cuts their compile time by a fifth, and
	// their speed at run time matters little.
	noInlining string
	patch      patch
}

// patch replaces text in one file of a dependency.
type patch struct{ file, from, to string }

func (m module) folder() string { return cmp.Or(m.pin, path.Join("lab/programs", m.name)) }

// install builds the programs, unless the cache has a build from the same go.mod, source files and settings.
func (m module) install(ctx context.Context, checkout, cacheDir string) (string, error) {
	source := filepath.Join(checkout, m.folder())
	inputs := []string{fmt.Sprint(m)}
	files, _ := filepath.Glob(filepath.Join(source, "*.go"))
	for _, file := range append(files, filepath.Join(source, "go.mod")) {
		text, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		inputs = append(inputs, string(text))
	}
	dir := filepath.Join(cacheDir, "programs", m.name+"-"+cache.Key(inputs...))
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
	if err := run.Quiet(goCommand(ctx, work, "mod", "vendor")); err != nil {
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
	args := []string{"-tags=" + m.tags, "-ldflags=-s -w " + m.ldflags, "-o", filepath.Join(dir, program)}
	if m.noInlining != "" {
		args = append(args, "-gcflags="+m.noInlining+"=-l "+gobuild.NoDebugInfo)
	}
	cmd := gobuild.Command(ctx, work, append(args, m.programs[program])...)
	if m.cgo {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	defer run.Long("building " + program)()
	return run.Quiet(cmd)
}

func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	return cmd
}
