package standin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/outside"
	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// Large names the images that a lab has only on request.
var Large = []string{"node", "golang", "base", "code-interpreter"}

const sitePackages = "/usr/lib/python3/dist-packages"

// addition is what a large image adds to the Python stand-in. input is part of the cache key, so it must change
// whenever the added files do.
type addition struct {
	input string
	apply func(*image.Spec) error
}

// Toolchain returns one of the Large images.
func Toolchain(ctx context.Context, checkout, cacheDir, name string, authority []byte) (Archive, error) {
	installed, err := InstalledPackages()
	if err != nil {
		return Archive{}, err
	}
	var added addition
	switch name {
	case "node":
		added, err = nodeAddition(ctx, cacheDir)
	case "golang":
		added.input, err = run.Output(exec.CommandContext(ctx, "go", "env", "GOROOT", "GOVERSION"))
		root, _, _ := strings.Cut(added.input, "\n")
		added.apply = func(spec *image.Spec) error { return addGo(spec, root) }
	case "base":
		added, err = baseAddition(ctx, checkout, cacheDir)
	case "code-interpreter":
		added, err = interpreterAddition(ctx, checkout, cacheDir)
	default:
		err = fmt.Errorf("the lab can make no image %q; name one of %s", name, strings.Join(Large, ", "))
	}
	if err != nil {
		return Archive{}, err
	}
	versions := installed.closure(pythonPackages, unusedPackages)
	return cached(cacheDir, "paddock.local/"+name+":lab", fmt.Sprint(versions, string(authority), added.input), func() (image.Spec, error) {
		spec, err := python(versions, authority)
		if err == nil {
			err = added.apply(&spec)
		}
		return spec, err
	})
}

func nodeAddition(ctx context.Context, cacheDir string) (addition, error) {
	prefix, nodeErr := programs.NodeJS(ctx, cacheDir)
	httpx, httpxErr := programs.HTTPX(ctx, cacheDir)
	return addition{input: prefix + httpx, apply: func(spec *image.Spec) error {
		return errors.Join(addNode(spec, prefix), copyTree(spec.Files, httpx, sitePackages, func(name string) bool { return name != "bin" }))
	}}, errors.Join(nodeErr, httpxErr)
}

// addNode adds Node.js at the paths that its official image uses.
func addNode(spec *image.Spec, prefix string) error {
	// Node.js and httpx come with their own lists of public CAs. These variables make them use the image's trust store.
	spec.Config.Env = append(spec.Config.Env,
		"NODE_EXTRA_CA_CERTS="+trustStore, "SSL_CERT_FILE="+trustStore, "NPM_CONFIG_REGISTRY=https://"+outside.NpmHost)
	// This build of Node.js looks for OpenSSL's config at the path where it was installed, and exits if access is
	// denied.
	spec.Config.Env = append(spec.Config.Env, "OPENSSL_CONF=/dev/null")
	return copyTree(spec.Files, prefix, "/usr/local", func(name string) bool {
		switch dir, base := path.Split(name); dir {
		case "":
			return base == "bin" || base == "lib"
		case "bin/":
			return base == "node" || base == "npm" || base == "npx"
		case "lib/":
			return base == "node_modules" || strings.Contains(base, ".so")
		}
		return true
	})
}

// addGo adds the host's Go toolchain, with the directories and environment variables of the official image.
func addGo(spec *image.Spec, root string) error {
	spec.Config.Env = []string{
		strings.Replace(defaultPath, "=", "=/go/bin:/usr/local/go/bin:", 1), "GOPATH=/go", "GOTOOLCHAIN=local",
		"GOPROXY=https://" + outside.GoHost, "GOSUMDB=off",
	}
	return copyTree(spec.Files, root, "/usr/local/go", func(name string) bool {
		forTests := name == "test" || path.Base(name) == "testdata" || strings.HasSuffix(name, "_test.go")
		return !forTests && name != "api" && name != "src/cmd"
	})
}

// copyTree adds the host's directory from to files, at the path to. It skips each relative path for which wanted
// returns false. Skipping a directory also skips its contents.
func copyTree(files image.Files, from, to string, wanted func(name string) bool) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case !wanted(name) && entry.IsDir():
			return fs.SkipDir
		case !wanted(name):
			return nil
		}
		return copyFile(files, filepath.Join(from, name), path.Join(to, name))
	})
}
