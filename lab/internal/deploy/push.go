package deploy

import (
	"context"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
)

// push pushes an image to the lab's registry if the emulated node is running. That node pulls every image from there,
// whatever registry the image's name gives.
func push(ctx context.Context, lab *instance.Lab, reference string, img v1.Image) error {
	if !lab.Emulates() {
		return nil
	}
	return pushToRegistry(ctx, lab, reference, img)
}

func pushToRegistry(ctx context.Context, lab *instance.Lab, reference string, img v1.Image) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	// The name localhost makes the library speak plain HTTP.
	local, err := name.NewTag("localhost:80/" + tag.RepositoryStr() + ":" + tag.TagStr())
	if err != nil {
		return err
	}
	return remote.Write(local, img, remote.WithContext(ctx), remote.WithTransport(lab.Through(node.RegistrySocket)))
}

// pushStandIns pushes the Python stand-in to the lab's registry, because image builds start from it. If the emulated
// node is running, it pushes the other stand-ins too.
func pushStandIns(ctx context.Context, lab *instance.Lab, archives []standin.Archive) error {
	for _, archive := range archives {
		if archive.Name != standin.Python && !lab.Emulates() {
			continue
		}
		receipt := filepath.Join(lab.Node.State, "pushed-"+cache.Key(archive.Name))
		if pushed, _ := os.ReadFile(receipt); string(pushed) == archive.Path {
			continue
		}
		img, err := tarball.ImageFromPath(archive.Path, nil)
		if err != nil {
			return err
		}
		if err := pushToRegistry(ctx, lab, archive.Name, img); err != nil {
			return err
		}
		if err := os.WriteFile(receipt, []byte(archive.Path), 0o644); err != nil {
			return err
		}
	}
	return nil
}
