package standin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/paddock-sandbox/paddock/internal/image"
)

var pythonPackages = []string{
	"bash", "coreutils", "curl", "dash", "debianutils", "findutils", "git", "grep", "gzip", "hostname",
	"libc-bin", "mawk", "mount", "python3", "sed", "tar", "util-linux",
}

// unusedPackages are depended on only by install scripts and by git's rarer commands.
var unusedPackages = []string{"debconf", "dpkg", "git-man", "liberror-perl", "perl"}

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

func python(versions map[string]string) (image.Spec, error) {
	files, err := filesOf(versions)
	if err != nil {
		return image.Spec{}, err
	}
	files["/usr/bin/awk"] = image.Link("mawk")
	files["/usr/bin/python"] = image.Link("python3")
	files["/usr/bin/which"] = image.Link("which.debianutils")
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

// copyFromHost adds a file or link under its real directory, unless files has that path already.
func copyFromHost(files image.Files, path string) error {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return err
	}
	path = filepath.Join(dir, filepath.Base(path))
	info, err := os.Lstat(path)
	if _, added := files[path]; err != nil || added {
		return err
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		files[path] = image.Link(target)
		return err
	case info.Mode().IsRegular():
		data, err := os.ReadFile(path)
		// Bytecode is valid only while its source keeps its time.
		files[path] = image.File{Mode: info.Mode().Perm(), Data: data, ModTime: info.ModTime()}
		return err
	}
	return nil
}
