// Package standin builds stand-ins for the images that a lab would otherwise pull, from the host's own files.
package standin

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Python has Python 3, a shell and the usual tools.
const Python = "paddock.local/python:lab"

const (
	defaultPath  = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	pausePackage = "./lab/internal/pause"
)

// recipes are part of each image's cache key, so that editing one rebuilds it.
//
//go:embed standin.go python.go toolchains.go e2b.go
var recipes embed.FS

// Packages are the Debian packages that the images are made from.
func Packages() []string { return append([]string{"busybox-static"}, pythonPackages...) }

// Archive is a cached image, in the form that a container runtime imports. Its path changes with its content.
type Archive struct{ Name, Path string }

// Archives returns the stand-ins that every lab has, and builds those that the cache lacks. authority is the CA
// certificate of the simulated internet, which the Python images trust.
func Archives(ctx context.Context, checkout, cacheDir, programs string, authority []byte) ([]Archive, error) {
	installed, err := InstalledPackages()
	if err != nil {
		return nil, err
	}
	pauseSource, err := os.ReadFile(filepath.Join(checkout, pausePackage, "main.go"))
	if err != nil {
		return nil, err
	}
	versions := installed.closure(pythonPackages, unusedPackages)
	var archives []Archive
	for _, s := range []struct {
		name, input string
		build       func() (image.Spec, error)
	}{
		{"registry.k8s.io/pause:3.10", string(pauseSource), func() (image.Spec, error) { return pause(ctx, checkout) }},
		{"paddock.local/coredns:lab", programs, func() (image.Spec, error) { return coreDNS(programs) }},
		{"docker.io/library/busybox:1.36", installed["busybox-static"].version, busybox},
		{Python, fmt.Sprint(versions, string(authority)), func() (image.Spec, error) { return python(versions, authority) }},
		// This is the Helm charts' default image, which a new tenant gets. The extra variable gives it a different
		// digest from the image above, so that a node never reports one under the other's name.
		{"docker.io/library/python:3.13", fmt.Sprint(versions, string(authority)), func() (image.Spec, error) {
			spec, err := python(versions, authority)
			spec.Config.Env = append(spec.Config.Env, "LAB_STAND_IN=python:3.13")
			return spec, err
		}},
	} {
		archive, err := cached(cacheDir, s.name, s.input, s.build)
		if err != nil {
			return nil, err
		}
		archives = append(archives, archive)
	}
	return archives, nil
}

// cached builds an image, unless the cache has one that was made from the same input.
func cached(cacheDir, name, input string, build func() (image.Spec, error)) (Archive, error) {
	dir := filepath.Join(cacheDir, "images", cache.Key(name, input, recipeText()))
	archive := Archive{Name: name, Path: filepath.Join(dir, "image.tar")}
	if err := cache.Fill(dir, func() error { return archive.write(build) }); err != nil {
		return Archive{}, fmt.Errorf("make %s: %w", name, err)
	}
	return archive, nil
}

func recipeText() string {
	var all []byte
	entries, _ := recipes.ReadDir(".")
	for _, entry := range entries {
		text, _ := recipes.ReadFile(entry.Name())
		all = append(all, text...)
	}
	return string(all)
}

func (a Archive) write(build func() (image.Spec, error)) error {
	run.Progress("making %s", a.Name)
	spec, err := build()
	if err != nil {
		return err
	}
	spec.Arch = runtime.GOARCH
	img, err := spec.Uncompressed()
	if err != nil {
		return err
	}
	tag, err := name.NewTag(a.Name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(a.Path), 0o755); err != nil {
		return err
	}
	return tarball.WriteToFile(a.Path, tag, img)
}

func baseFiles() image.Files {
	return image.Files{
		"/etc/passwd":        {Mode: 0o644, Data: []byte("root:x:0:0::/root:/bin/sh\nsandbox:x:1000:1000::/home/sandbox:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")},
		"/etc/group":         {Mode: 0o644, Data: []byte("root:x:0:\nsandbox:x:1000:\nnogroup:x:65534:\n")},
		"/etc/nsswitch.conf": {Mode: 0o644, Data: []byte("passwd: files\ngroup: files\nhosts: files dns\n")},
		"/home/sandbox":      {Mode: fs.ModeDir | 0o755, Owner: 1000},
		"/root":              {Mode: fs.ModeDir | 0o700},
		"/tmp":               {Mode: fs.ModeDir | fs.ModeSticky | 0o777},
	}
}

func pause(ctx context.Context, checkout string) (image.Spec, error) {
	out, err := os.MkdirTemp("", "pause")
	if err != nil {
		return image.Spec{}, err
	}
	defer os.RemoveAll(out)
	spec, err := image.Compiler{Checkout: checkout, Arch: runtime.GOARCH, OutDir: out}.Program(ctx, pausePackage)
	spec.Config.Env = []string{"GOMAXPROCS=1"}
	return spec, err
}

func coreDNS(programs string) (image.Spec, error) {
	binary, err := os.ReadFile(filepath.Join(programs, "coredns"))
	return image.Spec{
		Files:  image.Files{"/coredns": image.Executable(binary)},
		Config: v1.Config{Entrypoint: []string{"/coredns"}},
	}, err
}

func busybox() (image.Spec, error) {
	const path = "/bin/busybox"
	binary, err := os.ReadFile(path)
	if err != nil {
		return image.Spec{}, err
	}
	applets, err := run.Output(exec.Command(path, "--list"))
	files := baseFiles()
	for _, applet := range strings.Fields(applets) {
		files["/bin/"+applet] = image.Link("busybox")
	}
	files[path] = image.Executable(binary)
	return image.Spec{Files: files, Config: v1.Config{Cmd: []string{"sh"}, Env: []string{defaultPath}}}, err
}
