package deploy

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/paddock-sandbox/paddock/internal/image"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const registry = "paddock.local"

// LoadParts builds the image of each part in source, loads those that a node lacks, and returns their tags by part.
// A tag comes from the content, so only a part that changed is rolled out again.
func LoadParts(ctx context.Context, lab *instance.Lab, source string) (map[string]string, error) {
	parts, err := image.Parts(source)
	if err != nil {
		return nil, err
	}
	defaultTag, err := image.DefaultTag(source)
	if err != nil {
		return nil, err
	}
	compiler := image.Compiler{Checkout: source, Arch: runtime.GOARCH, OutDir: filepath.Join(lab.Node.State, "build")}
	tags := map[string]string{}
	for _, part := range parts {
		run.Progress("building the %s", part)
		spec, err := compiler.Part(ctx, part)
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
	for _, m := range lab.LiveNodes() {
		if err := loadIfAbsent(ctx, lab, m, repository+":"+tag, img); err != nil {
			return "", err
		}
		// The alias serves installs that leave the chart's tags alone.
		_, err := images(ctx, lab, m, nil, "tag", "--local", "--force", repository+":"+tag, repository+":"+alias)
		if err != nil {
			return "", err
		}
	}
	return tag, nil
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
