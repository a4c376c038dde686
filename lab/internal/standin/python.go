package standin

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/outside"
)

var pythonPackages = []string{
	"bash", "ncurses-base", "coreutils", "curl", "dash", "debianutils", "findutils", "git", "grep", "gzip", "hostname",
	"libc-bin", "mawk", "mount", "python3", "python3-pip", "python3-venv", "sed", "tar", "util-linux",
}

// unusedPackages are dependencies that the image leaves out. They are needed only by install scripts, by git's rarer
// commands, or to download or build public packages.
var unusedPackages = []string{
	"ca-certificates", "debconf", "dpkg", "git-man", "liberror-perl", "perl", "python3-setuptools", "python3-wheel",
}

const trustStore = "/etc/ssl/certs/ca-certificates.crt"

var unusedDirs = []string{"/usr/share/doc/", "/usr/share/info/", "/usr/share/locale/", "/usr/share/man/"}

// CLibrary returns the files of an image in which a program that needs only the C library can run.
func CLibrary() (image.Files, error) { return filesOf(map[string]string{"libc6": ""}) }

func filesOf(versions map[string]string) (image.Files, error) {
	paths, err := packageFiles(versions)
	if err != nil {
		return nil, err
	}
	files := baseFiles()
	// Where /usr is merged, these are links that no package owns.
	for _, path := range append(paths, "/bin", "/lib", "/lib64", "/sbin", "/etc/ld.so.cache") {
		if slices.ContainsFunc(unusedDirs, func(dir string) bool { return strings.HasPrefix(path, dir) }) {
			continue
		}
		for _, path := range append(bytecode(path), path) {
			if err := copyFromHost(files, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return files, nil
}

// python returns a stand-in for the official Python image. It trusts the CA and uses the package index of the lab's
// simulated internet, instead of the public ones.
func python(versions map[string]string, authority []byte) (image.Spec, error) {
	files, err := filesOf(versions)
	if err != nil {
		return image.Spec{}, err
	}
	files["/usr/bin/awk"] = image.Link("mawk")
	files["/usr/bin/python"] = image.Link("python3")
	files["/usr/bin/which"] = image.Link("which.debianutils")
	files[trustStore] = image.File{Mode: 0o644, Data: authority}
	files["/usr/lib/ssl/cert.pem"] = image.Link(trustStore)
	files["/etc/pip.conf"] = image.File{Mode: 0o644, Data: []byte("[global]\nindex-url = https://" + outside.PythonHost + "/simple\n")}
	// EXTERNALLY-MANAGED makes Debian's pip refuse to work outside a virtual environment. The official image lacks it.
	maps.DeleteFunc(files, func(path string, _ image.File) bool { return filepath.Base(path) == "EXTERNALLY-MANAGED" })
	return image.Spec{Files: files, Config: v1.Config{Cmd: []string{"python3"}, Env: []string{defaultPath, "LANG=C.UTF-8"}}}, nil
}

// bytecode finds a module's compiled forms. Without them, Python on a read-only root compiles at every start.
func bytecode(path string) []string {
	module, ok := strings.CutSuffix(filepath.Base(path), ".py")
	if !ok {
		return nil
	}
	compiled, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "__pycache__", module+".cpython-*.pyc"))
	return compiled
}

// copyFromHost adds one of the host's files or symlinks to files, unless it is there already. Symlinks in the path's
// directory are resolved first.
func copyFromHost(files image.Files, path string) error {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return err
	}
	path = filepath.Join(dir, filepath.Base(path))
	if _, added := files[path]; added {
		return nil
	}
	return copyFile(files, path, path)
}

// copyFile adds the host's file or symlink at the path from to files, at the path to.
func copyFile(files image.Files, from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		files[to] = image.Link(target)
		return err
	case info.Mode().IsRegular():
		data, err := os.ReadFile(from)
		// Keep the modification time, because Python ignores bytecode whose source file's time has changed.
		files[to] = image.File{Mode: info.Mode().Perm(), Data: data, ModTime: info.ModTime()}
		return err
	}
	return nil
}
