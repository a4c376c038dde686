package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const registry = "paddock.local"

func compiler(lab *instance.Lab, source string) image.Compiler {
	return image.Compiler{Checkout: source, Arch: runtime.GOARCH, OutDir: lab.BuildDir()}
}

// Compile builds the programs of the parts in source.
func Compile(ctx context.Context, lab *instance.Lab, source string) error {
	parts, err := image.Parts(source)
	if err != nil {
		return err
	}
	var packages []string
	for _, part := range parts {
		if part != image.Installer {
			packages = append(packages, image.Package(part))
		}
	}
	defer run.Long("building Paddock")()
	return compiler(lab, source).Compile(ctx, packages...)
}

// LoadParts builds the image of each part in source, loads those that a node lacks, and returns their tags by part.
// Each tag is a hash of the image, so an upgrade restarts only the parts that changed.
func LoadParts(ctx context.Context, lab *instance.Lab, source string) (map[string]string, error) {
	parts, err := image.Parts(source)
	if err != nil {
		return nil, err
	}
	defaultTag, err := image.DefaultTag(source)
	if err != nil {
		return nil, err
	}
	tags := map[string]string{}
	for _, part := range parts {
		// Only the emulated node has the systemd that the installer needs.
		if part == image.Installer && !lab.Emulates() {
			continue
		}
		spec, err := compiler(lab, source).Part(ctx, part)
		if err != nil {
			return nil, err
		}
		if tags[part], err = loadPart(ctx, lab, registry+"/"+part, spec, defaultTag); err != nil {
			return nil, fmt.Errorf("load the %s: %w", part, err)
		}
	}
	return tags, nil
}

func loadPart(ctx context.Context, lab *instance.Lab, repository string, spec image.Spec, alias string) (string, error) {
	img, err := spec.Uncompressed()
	if err != nil {
		return "", err
	}
	id, err := img.ConfigName()
	if err != nil {
		return "", err
	}
	tag := "lab-" + id.Hex[:12]
	for _, m := range lab.NativeNodes() {
		if err := loadIfAbsent(ctx, lab, m, repository+":"+tag, img); err != nil {
			return "", err
		}
		// Also tag the image as alias, for installs that use the chart's default tags.
		_, err := images(ctx, lab, m, nil, "tag", "--local", "--force", repository+":"+tag, repository+":"+alias)
		if err != nil {
			return "", err
		}
	}
	return tag, errors.Join(push(ctx, lab, repository+":"+tag, img), push(ctx, lab, repository+":"+alias, img))
}

func loadIfAbsent(ctx context.Context, lab *instance.Lab, m *instance.Machine, reference string, img v1.Image) error {
	present, err := images(ctx, lab, m, nil, "list", "--quiet")
	if err != nil || slices.Contains(strings.Fields(present), reference) {
		return err
	}
	run.Progress("loading %s on %s", reference, m.Name())
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	if err := tarball.Write(tag, img, &archive); err != nil {
		return err
	}
	return load(ctx, lab, m, reference, &archive)
}
