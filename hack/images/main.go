// Command images builds an image of each part for every supported architecture and pushes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/paddock-sandbox/paddock/internal/build/image"
)

var supported = []string{"amd64", "arm64"}

func main() {
	registry := flag.String("registry", "", "where to push, such as registry.example.com/paddock")
	tag := flag.String("tag", "", "the images' tag (default: the chart's appVersion)")
	architectures := flag.String("arch", strings.Join(supported, ","), "the architectures to build for")
	flag.Parse()
	if err := publish(context.Background(), ".", *registry, *tag, strings.Split(*architectures, ","), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

// publish pushes <registry>/<part>:<tag> for each part and prints it with its digest.
func publish(ctx context.Context, checkout, registry, tag string, architectures []string, out io.Writer) error {
	if registry == "" || strings.Contains(registry, "://") {
		return errors.New("name a registry to push to, without a scheme, such as --registry registry.example.com/paddock")
	}
	for _, arch := range architectures {
		if !slices.Contains(supported, arch) {
			return fmt.Errorf("--arch has %q; choose from %s, with commas between them", arch, strings.Join(supported, " and "))
		}
	}
	parts, err := image.Parts(checkout)
	if err != nil {
		return err
	}
	if tag == "" {
		if tag, err = image.DefaultTag(checkout); err != nil {
			return err
		}
	}
	for _, part := range parts {
		// Use strict validation, or a registry that is not a host name would be treated as an account on Docker Hub.
		reference, err := name.NewTag(strings.TrimSuffix(registry, "/")+"/"+part+":"+tag, name.StrictValidation)
		if err != nil {
			return fmt.Errorf("--registry must be a host with an optional path, and --tag a valid tag: %w", err)
		}
		fmt.Fprintf(os.Stderr, "images: building the %s for %s\n", part, strings.Join(architectures, " and "))
		index, err := buildIndex(ctx, checkout, part, architectures)
		if err != nil {
			return err
		}
		if err := remote.WriteIndex(reference, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w\nCredentials come from ~/.docker/config.json, which docker login or crane auth login writes", reference, err)
		}
		digest, err := index.Digest()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s@%s\n", reference, digest)
	}
	return nil
}

func buildIndex(ctx context.Context, checkout, part string, architectures []string) (v1.ImageIndex, error) {
	outDir, err := os.MkdirTemp("", "paddock-images")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(outDir)
	var index v1.ImageIndex = empty.Index
	for _, arch := range architectures {
		spec, err := image.Compiler{Checkout: checkout, Arch: arch, OutDir: outDir}.Part(ctx, part)
		if err != nil {
			return nil, err
		}
		img, err := spec.Compressed()
		if err != nil {
			return nil, err
		}
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}
