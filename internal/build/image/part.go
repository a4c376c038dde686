package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/build/gobuild"
)

const programPrefix, cli = "paddock-", "cli"

// Parts names the parts that ship as images: one for each folder cmd/paddock-<part> of the checkout, and the CLI.
func Parts(checkout string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(checkout, "cmd"))
	if err != nil {
		return nil, fmt.Errorf("%w; run this from the root of the checkout", err)
	}
	var parts []string
	for _, entry := range entries {
		if part, ok := strings.CutPrefix(entry.Name(), programPrefix); ok && entry.IsDir() {
			parts = append(parts, part)
		} else if entry.Name() == "paddock" {
			parts = append(parts, cli)
		}
	}
	return parts, nil
}

// DefaultTag is the tag that the chart uses unless told otherwise: its appVersion.
func DefaultTag(checkout string) (string, error) {
	file := filepath.Join(checkout, "charts", "paddock", "Chart.yaml")
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	var chart struct {
		AppVersion string `json:"appVersion"`
	}
	if err := yaml.Unmarshal(data, &chart); err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	if chart.AppVersion == "" {
		return "", fmt.Errorf("%s has no appVersion", file)
	}
	return chart.AppVersion, nil
}

// Compiler turns a checkout's programs into images.
type Compiler struct {
	Checkout string
	Arch     string
	OutDir   string // reusing it avoids linking an unchanged program again
}

// Package returns the main package of a part.
func Package(part string) string {
	if part == cli {
		return "./cmd/paddock"
	}
	return "./cmd/" + programPrefix + part
}

// Part builds the image of one part.
func (c Compiler) Part(ctx context.Context, part string) (Spec, error) {
	spec, err := c.Program(ctx, Package(part))
	if err != nil || part != Installer {
		return spec, err
	}
	return spec, c.addPayload(ctx, spec.Files)
}

// Compile links several packages in one run, which keeps every processor busy. Program then finds them up to date.
func (c Compiler) Compile(ctx context.Context, packages ...string) error {
	return c.build(ctx, filepath.Join(c.OutDir, c.Arch)+"/", packages...)
}

func (c Compiler) build(ctx context.Context, out string, packages ...string) error {
	build := gobuild.Command(ctx, c.Checkout, append([]string{"-ldflags=-s -w", "-o", out}, packages...)...)
	build.Env = append(build.Env, "GOOS=linux", "GOARCH="+c.Arch)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s for %s: %w\n%s", strings.Join(packages, " "), c.Arch, err, output)
	}
	return nil
}

func (c Compiler) binary(ctx context.Context, name, pkg string) ([]byte, error) {
	out := filepath.Join(c.OutDir, c.Arch, name)
	if err := c.build(ctx, out, pkg); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}

// Program builds an image that holds only the static binary of a main package and runs it without privilege.
func (c Compiler) Program(ctx context.Context, pkg string) (Spec, error) {
	name := filepath.Base(pkg)
	binary, err := c.binary(ctx, name, pkg)
	if err != nil {
		return Spec{}, err
	}
	return Spec{
		Arch:   c.Arch,
		Files:  Files{"/" + name: Executable(binary)},
		Config: v1.Config{Entrypoint: []string{"/" + name}, User: "65532:65532"},
	}, nil
}
