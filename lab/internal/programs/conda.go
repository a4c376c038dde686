package programs

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// CondaAvailable reports whether conda-forge's prebuilt programs are in the cache or can be fetched with micromamba.
func CondaAvailable(cacheDir string) bool {
	_, err := exec.LookPath("micromamba")
	return err == nil || cache.Filled(condaPrefix(cacheDir))
}

func condaPrefix(cacheDir string) string {
	return filepath.Join(cacheDir, "programs", "conda-"+cache.Key(condaPackages...))
}

func condaPath(cacheDir, program string) string {
	if strings.HasPrefix(program, "cni/") {
		return filepath.Join(condaPrefix(cacheDir), "lib", program)
	}
	return filepath.Join(condaPrefix(cacheDir), "bin", program)
}

func installConda(ctx context.Context, cacheDir string) error {
	if err := fillPrefix(ctx, condaPrefix(cacheDir), condaPackages...); err != nil {
		return fmt.Errorf("%w\nTo build these programs from source instead, take micromamba off PATH", err)
	}
	return nil
}

func fillPrefix(ctx context.Context, prefix string, packages ...string) error {
	return cache.Fill(prefix, func() error {
		run.Progress("installing %s", strings.Join(packages, " "))
		args := append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)
		return run.Quiet(exec.CommandContext(ctx, "micromamba", args...))
	})
}
