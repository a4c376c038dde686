// Package programs provides the pinned outside programs that the lab and the tests run.
package programs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Provision installs what the cache lacks and returns one directory that links to every program.
// With apiOnly it stops at what an API server without nodes needs.
func Provision(ctx context.Context, checkout, cacheDir string, apiOnly bool) (string, error) {
	paths := map[string]string{}
	slow := wanted(slowModules, apiOnly)
	if CondaAvailable(cacheDir) {
		if err := installConda(ctx, cacheDir); err != nil {
			return "", err
		}
		for _, m := range slow {
			for program := range m.programs {
				paths[program] = condaPath(cacheDir, program)
			}
		}
		slow = nil
	}
	for _, m := range append(wanted(modules, apiOnly), slow...) {
		dir, err := m.install(ctx, checkout, cacheDir)
		if err != nil {
			return "", fmt.Errorf("build %s: %w", m.name, err)
		}
		for program := range m.programs {
			paths[program] = filepath.Join(dir, program)
		}
	}
	return linkAll(cacheDir, paths)
}

func wanted(all []module, apiOnly bool) []module {
	var some []module
	for _, m := range all {
		if m.api || !apiOnly {
			some = append(some, m)
		}
	}
	return some
}

func linkAll(cacheDir string, paths map[string]string) (string, error) {
	dir := filepath.Join(cacheDir, "bin", cache.Key(fmt.Sprint(paths)))
	return dir, cache.Fill(dir, func() error {
		for program, path := range paths {
			link := filepath.Join(dir, program)
			if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
				return err
			}
			if err := os.Symlink(path, link); err != nil {
				return err
			}
		}
		run.Progress("%d programs are ready", len(paths))
		return nil
	})
}
