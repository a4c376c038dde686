package programs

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
	return pipInstall(ctx, cacheDir, "httpx", httpxPackage, httpxPackage)
}

// Requirements returns a folder that holds the Python packages that a file lists, and what they need.
func Requirements(ctx context.Context, cacheDir, file string) (string, error) {
	listed, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	return pipInstall(ctx, cacheDir, "requirements", string(listed), "--requirement", file)
}

// Charts returns a folder that holds E2B's package for charts, and what it needs beyond matplotlib.
func Charts(ctx context.Context, cacheDir string) (string, error) {
	return pipInstall(ctx, cacheDir, "charts", fmt.Sprint(chartsPackages), append([]string{"--no-deps"}, chartsPackages...)...)
}

// pipInstall installs Python packages into a cache directory. input is the cache key, so it must change whenever the
// packages do.
func pipInstall(ctx context.Context, cacheDir, name, input string, args ...string) (string, error) {
	dir := filepath.Join(cacheDir, "programs", name+"-"+cache.Key(input))
	return dir, cache.Fill(dir, func() error {
		defer run.Long("installing " + strings.Join(args, " "))()
		// Use Debian's Python, so that the wheels match the Python in the images.
		args := append([]string{"-m", "pip", "install", "--only-binary=:all:", "--target", dir}, args...)
		return run.Quiet(exec.CommandContext(ctx, "/usr/bin/python3", args...))
	})
}

// Sudo returns a folder that holds the files of Debian's sudo. The machine itself does not get the package.
func Sudo(ctx context.Context, cacheDir string) (string, error) {
	dir := filepath.Join(cacheDir, "programs", "sudo")
	return dir, cache.Fill(dir, func() error {
		run.Progress("fetching sudo")
		const script = `mkdir "$1" && cd "$1" && apt-get download sudo && dpkg-deb --extract sudo_*.deb .`
		if err := run.Quiet(exec.CommandContext(ctx, "sh", "-c", script, "sh", dir)); err != nil {
			return fmt.Errorf("%w\nIf apt does not know the package, run apt-get update", err)
		}
		return nil
	})
}
