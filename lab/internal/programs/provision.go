// Package programs provides the third-party programs that the lab and the tests run, at pinned versions.
package programs

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Need says which programs to provision. Each level includes the programs of the one before.
type Need int

const (
	APIServer  Need = iota // an API server without nodes
	Node                   // a whole lab
	CiliumNode             // a lab whose CNI is Cilium
)

// Provision installs what the cache lacks and returns one directory that links to every program.
func Provision(ctx context.Context, checkout, cacheDir string, need Need) (string, error) {
	paths := map[string]string{}
	built, slow := wanted(modules, need), wanted(slowModules, need)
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
	store, err := storeProgram(ctx, cacheDir)
	if err != nil {
		return "", fmt.Errorf("%w\nTo go without an S3 store, take micromamba off PATH", err)
	}
	maps.Copy(paths, store)
	if need == CiliumNode {
		files, err := ciliumFiles(ctx, checkout, cacheDir)
		if err != nil {
			return "", fmt.Errorf("fetch cilium: %w", err)
		}
		maps.Copy(paths, files)
		built = slices.Insert(built, 0, cilium)
	}
	for _, m := range append(built, slow...) {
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

func wanted(all []module, need Need) []module {
	var some []module
	for _, m := range all {
		if m.api || need != APIServer {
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
