package deploy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Source unpacks a commit of the checkout's repository into the cache, and returns its directory.
func Source(ctx context.Context, checkout, cacheDir, commit string) (string, error) {
	git := func(args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, "git", append([]string{"-C", checkout}, args...)...)
	}
	hash, err := run.Output(git("rev-parse", "--verify", "--end-of-options", commit+"^{commit}"))
	if err != nil {
		return "", fmt.Errorf("the repository has no commit %q (a shallow clone needs git fetch --unshallow): %w", commit, err)
	}
	hash = strings.TrimSpace(hash)
	dir := filepath.Join(cacheDir, "sources", hash)
	return dir, cache.Fill(dir, func() error {
		archive := dir + ".tar"
		defer os.Remove(archive)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if err := run.Quiet(git("archive", "--output", archive, hash)); err != nil {
			return err
		}
		return run.Quiet(exec.CommandContext(ctx, "tar", "--extract", "--file", archive, "--directory", dir))
	})
}
