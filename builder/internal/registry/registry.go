// Package registry stores each namespace's images, cached steps and uploaded files in a separate repository.
package registry

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	corev1 "k8s.io/api/core/v1"
)

// maxBaseBytes limits the size of a base image, which a build copies into the registry before it runs any step.
const maxBaseBytes = 32 << 30

// Registry is the container registry that the operator has configured for builds.
type Registry struct {
	// root is the path under which the namespaces' repositories are.
	root      name.Repository
	baseHosts []string
	transport http.RoundTripper
}

// New returns the Registry at root, which has the form HOST/PATH. baseHosts lists the other registries that base images
// may come from. caFile is a PEM file of extra CA certificates, or empty.
func New(root string, baseHosts []string, caFile string) (*Registry, error) {
	repository, err := name.NewRepository(strings.TrimSuffix(root, "/"), name.StrictValidation)
	if err != nil {
		return nil, fmt.Errorf("the registry must be HOST/PATH, such as registry.example.com/builds: %w", err)
	}
	r := &Registry{root: repository, baseHosts: []string{repository.RegistryStr()}, transport: remote.DefaultTransport}
	for _, host := range baseHosts {
		registry, err := name.NewRegistry(host)
		if err != nil {
			return nil, err
		}
		r.baseHosts = append(r.baseHosts, registry.RegistryStr())
	}
	if caFile == "" {
		return r, nil
	}
	authorities, poolErr := x509.SystemCertPool()
	text, readErr := os.ReadFile(caFile)
	if err := errors.Join(poolErr, readErr); err != nil {
		return nil, err
	}
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no certificate in PEM", caFile)
	}
	trusting := remote.DefaultTransport.(*http.Transport).Clone()
	trusting.TLSClientConfig, r.transport = &tls.Config{RootCAs: authorities}, trusting
	return r, nil
}

// Repository is one namespace's part of the registry.
type Repository struct {
	*Registry
	own name.Repository
	// salt is the namespace's UID, which is hashed into tags. A namespace that is deleted and created again therefore
	// does not reuse the old one's cached steps and uploads.
	salt string
}

// Of returns a namespace's repository.
func (r *Registry) Of(namespace *corev1.Namespace) Repository {
	return Repository{r, r.root.Repo(r.root.RepositoryStr(), namespace.Name), string(namespace.UID)}
}

func (r Repository) options(ctx context.Context) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx), remote.WithTransport(r.transport), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}),
	}
}

// Tag returns the tag for a kind of content and the key that identifies it.
func (r Repository) Tag(kind, key string) string {
	return fmt.Sprintf("%s-%x", kind, sha256.Sum256([]byte(r.salt+"\x00"+key)))
}

// Base returns the image that a build starts from.
func (r Repository) Base(ctx context.Context, image string) (v1.Image, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not an image's name, such as python:3.13", image)
	}
	switch repository := reference.Context(); {
	// The builder runs inside the cluster and holds a credential, so users must not be able to make it call any host.
	case !slices.Contains(r.baseHosts, repository.RegistryStr()):
		return nil, fmt.Errorf("builds may not start from an image at %s. Use one at %s, or have an operator add the host to builder.baseRegistries",
			repository.RegistryStr(), strings.Join(r.baseHosts, ", "))
	case path.Clean("/"+repository.RepositoryStr()) != "/"+repository.RepositoryStr():
		return nil, fmt.Errorf("%.200q is not an image's name: its path has an empty part or dots", image)
	case strings.HasPrefix(repository.Name(), r.root.Name()+"/") && repository.Name() != r.own.Name():
		return nil, fmt.Errorf("%s belongs to another namespace; this one's images are in %s", repository, r.own)
	}
	base, err := remote.Image(reference, r.options(ctx)...)
	if err == nil {
		err = checkBase(base)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start from %s: %w", image, err)
	}
	return base, nil
}

func checkBase(base v1.Image) error {
	manifest, err := base.Manifest()
	if err != nil {
		return err
	}
	var size int64
	for _, blob := range append(manifest.Layers, manifest.Config) {
		if len(blob.URLs) > 0 {
			return errors.New("it has a layer outside its registry; push a copy that has them all")
		}
		if size += blob.Size; blob.Size < 0 || size < 0 || size > maxBaseBytes {
			return fmt.Errorf("it is larger than %d GiB", maxBaseBytes>>30)
		}
	}
	// go-containerregistry reads the whole configuration into memory, so limit its size.
	if manifest.Config.Size > 4<<20 {
		return errors.New("its configuration is larger than 4 MiB")
	}
	return nil
}

// Find returns the repository's image with the given tag, or nil if there is none.
func (r Repository) Find(ctx context.Context, tag string) (v1.Image, error) {
	image, err := remote.Image(r.own.Tag(tag), r.options(ctx)...)
	if refused, ok := errors.AsType[*transport.Error](err); ok && refused.StatusCode == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read from the registry: %w", err)
	}
	return image, nil
}

// Put pushes an image under a tag, and returns a reference to it by digest.
func (r Repository) Put(ctx context.Context, tag string, image v1.Image) (string, error) {
	if err := remote.Write(r.own.Tag(tag), image, r.options(ctx)...); err != nil {
		return "", fmt.Errorf("push to the registry: %w", err)
	}
	digest, err := image.Digest()
	return r.own.Digest(digest.String()).Name(), err
}
