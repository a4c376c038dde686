package programs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// For a lab with Cilium, the directory of programs also holds these subdirectories.
const (
	CiliumBPF  = "cilium/bpf"  // the C source that the agent compiles
	CiliumCRDs = "cilium/crds" // what Cilium's operator would create
)

// ciliumFiles copies Cilium's BPF source and CRDs out of Go's module cache, which may be cleaned while a lab runs.
func ciliumFiles(ctx context.Context, checkout, cacheDir string) (map[string]string, error) {
	dir := filepath.Join(cacheDir, "programs", "cilium-files-"+ciliumVersion)
	paths := map[string]string{CiliumBPF: filepath.Join(dir, "bpf"), CiliumCRDs: filepath.Join(dir, "crds")}
	return paths, cache.Fill(dir, func() error {
		pin := filepath.Join(checkout, cilium.folder())
		if err := run.Quiet(goCommand(ctx, pin, "mod", "download", "github.com/cilium/cilium")); err != nil {
			return err
		}
		source, err := run.Output(goCommand(ctx, pin, "list", "-m", "-f", "{{.Dir}}", "github.com/cilium/cilium"))
		if err != nil {
			return err
		}
		source = strings.TrimSpace(source)
		return errors.Join(
			os.CopyFS(paths[CiliumBPF], os.DirFS(filepath.Join(source, "bpf"))),
			os.CopyFS(paths[CiliumCRDs], os.DirFS(filepath.Join(source, "pkg/k8s/apis/cilium.io/client/crds"))),
		)
	})
}
