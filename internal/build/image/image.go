// Package image builds reproducible one-layer container images without a container engine.
package image

import (
	"bytes"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Spec describes a Linux image. Equal specs give equal digests.
type Spec struct {
	Arch   string
	Files  Files
	Config v1.Config
}

// Compressed builds the image for a registry.
func (s Spec) Compressed() (v1.Image, error) {
	archive, err := s.Files.archive()
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return s.withLayer(layer)
}

// Uncompressed builds the image for a runtime on this machine, where compressing only costs time.
func (s Spec) Uncompressed() (v1.Image, error) {
	archive, err := s.Files.archive()
	if err != nil {
		return nil, err
	}
	return s.withLayer(static.NewLayer(archive, types.OCIUncompressedLayer))
}

func (s Spec) withLayer(layer v1.Layer) (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: s.Arch, Config: s.Config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}
