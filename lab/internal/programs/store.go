package programs

import (
	"context"
	"os/exec"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// storeProgram returns a map from SeaweedFS's program name to its path. The map is nil if SeaweedFS is not cached and
// there is no micromamba, because it is never built from source.
func storeProgram(ctx context.Context, cacheDir string) (map[string]string, error) {
	prefix := filepath.Join(cacheDir, "programs", "store-"+cache.Key(storePackage))
	if _, err := exec.LookPath("micromamba"); err != nil && !cache.Filled(prefix) {
		run.Progress("there is no S3 store for snapshots; to have one, put micromamba on PATH")
		return nil, nil
	}
	return map[string]string{seaweed.Program: filepath.Join(prefix, "bin", seaweed.Program)}, fillPrefix(ctx, prefix, storePackage)
}
