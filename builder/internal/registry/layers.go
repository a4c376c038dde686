package registry

import (
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/stream"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ErrNoFiles means that no archive has been uploaded under a hash.
var ErrNoFiles = errors.New("the step's files are not in the registry; start the build again, which uploads them")

// Append streams a tar archive to the registry, and returns the parent image with that archive as a new layer. It never
// parses the archive, because a hostile step may have crafted it.
func (r Repository) Append(ctx context.Context, parent v1.Image, archive io.Reader, title string) (v1.Image, error) {
	kind, err := parent.MediaType()
	if err != nil {
		return nil, err
	}
	layerKind := types.DockerLayer
	if kind == types.OCIManifestSchema1 {
		layerKind = types.OCILayer
	}
	layer := stream.NewLayer(io.NopCloser(archive), stream.WithMediaType(layerKind))
	if err := remote.WriteLayer(r.own, layer, r.options(ctx)...); err != nil {
		return nil, fmt.Errorf("push to the registry: %w", err)
	}
	return mutate.Append(parent, mutate.Addendum{Layer: layer, History: v1.History{CreatedBy: title}})
}

// HasFiles reports whether an archive has been uploaded under a hash.
func (r Repository) HasFiles(ctx context.Context, hash string) (bool, error) {
	image, err := r.Find(ctx, r.Tag("files", hash))
	return image != nil, err
}

// PutFiles stores an uploaded tar archive in the registry as a single-layer image, so that it survives a restart of the
// builder.
func (r Repository) PutFiles(ctx context.Context, hash string, archive io.Reader) error {
	image, err := r.Append(ctx, empty.Image, archive, "")
	if err == nil {
		_, err = r.Put(ctx, r.Tag("files", hash), image)
	}
	return err
}

// OpenFiles returns the tar archive that was uploaded under a hash.
func (r Repository) OpenFiles(ctx context.Context, hash string) (io.ReadCloser, error) {
	image, err := r.Find(ctx, r.Tag("files", hash))
	if err != nil {
		return nil, err
	} else if image == nil {
		return nil, ErrNoFiles
	}
	layers, err := image.Layers()
	if err != nil || len(layers) != 1 {
		return nil, errors.Join(ErrNoFiles, err)
	}
	return layers[0].Uncompressed()
}
