package programs

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// NodeJS returns a prefix that holds Node and npm, with the libraries that they load.
func NodeJS(ctx context.Context, cacheDir string) (string, error) {
	prefix := filepath.Join(cacheDir, "programs", "node-"+cache.Key(nodePackage))
	if err := fillPrefix(ctx, prefix, nodePackage); err != nil {
		return "", fmt.Errorf("the Node image needs micromamba on PATH: %w", err)
	}
	return prefix, nil
}

// HTTPX returns a folder that holds the Python library httpx and what it needs.
func HTTPX(ctx context.Context, cacheDir string) (string, error) {
	dir := filepath.Join(cacheDir, "programs", "httpx-"+cache.Key(httpxPackage))
	return dir, cache.Fill(dir, func() error {
		run.Progress("installing %s", httpxPackage)
		// Debian's Python is the one in the images.
		return run.Quiet(exec.CommandContext(ctx, "/usr/bin/python3", "-m", "pip", "install", "--only-binary=:all:", "--target", dir, httpxPackage))
	})
}
