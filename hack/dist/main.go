// Command dist writes a release's files. Run it from the repository's root.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/paddock-sandbox/paddock/internal/build/chart"
	"github.com/paddock-sandbox/paddock/internal/build/image"
)

const defaultRegistry = "paddock.local"

func main() {
	out := flag.String("out", "dist", "folder to write to")
	registry := flag.String("registry", defaultRegistry, "where `make images` pushed the images")
	platforms := flag.String("platforms", "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64", "what to build the CLI for")
	flag.Parse()
	if err := dist(*out, *registry, strings.Fields(*platforms)); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func dist(out, registry string, platforms []string) error {
	version, err := image.DefaultTag(".")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	// Render the manifests first, because that validates the registry against the chart's schema.
	files, err := writeManifests(out, registry)
	if err != nil {
		return err
	}
	for _, dir := range []string{"charts/paddock", "charts/tenant"} {
		file, err := packChart(dir, out, registry)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	for _, platform := range platforms {
		file, err := buildCLI(out, version, platform)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	return writeChecksums(out, files)
}

func writeManifests(out, registry string) ([]string, error) {
	objects, err := chart.Paddock(".", "kubectl", chart.Values{"global": map[string]any{"images": map[string]any{"registry": registry}}})
	if err != nil {
		return nil, err
	}
	rest, starter := chart.SplitStarter(objects)
	restText, restErr := chart.YAML(rest)
	starterText, starterErr := chart.YAML(starter)
	files := []string{filepath.Join(out, "install.yaml"), filepath.Join(out, "starter.yaml")}
	return files, errors.Join(restErr, starterErr, os.WriteFile(files[0], restText, 0o644), os.WriteFile(files[1], starterText, 0o644))
}

func packChart(dir, out, registry string) (string, error) {
	loaded, err := loader.Load(dir)
	if err != nil {
		return "", err
	}
	for _, file := range loaded.Raw {
		if file.Name == chartutil.ValuesfileName {
			file.Data = bytes.Replace(file.Data, []byte("registry: "+defaultRegistry), fmt.Appendf(nil, "registry: %q", registry), 1)
		}
	}
	return chartutil.Save(loaded, out)
}

func buildCLI(out, version, platform string) (string, error) {
	system, arch, _ := strings.Cut(platform, "/")
	file := filepath.Join(out, "paddock-"+system+"-"+arch)
	fmt.Fprintln(os.Stderr, "dist: building", file)
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X github.com/paddock-sandbox/paddock/cli.releaseVersion="+version, "-o", file, "./cmd/paddock")
	build.Env, build.Stderr = append(build.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	return file, build.Run()
}

func writeChecksums(out string, files []string) error {
	var sums []byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(file))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}
