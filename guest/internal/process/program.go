package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var errNotFound = errors.New("command not found")

// StartFailure describes a command that never started, with a shell's exit code.
func StartFailure(err error) guestwire.Exit {
	code := guestwire.CodeCannotRun
	if errors.Is(err, errNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = guestwire.CodeNotFound
	}
	return guestwire.Exit{Code: code, Error: err.Error()}
}

// Shell returns the image's shell, or "" if it has none.
func Shell() string {
	if isProgram("/bin/sh") {
		return "/bin/sh"
	}
	path, _ := findProgram("sh", "", os.Environ())
	return path
}

// findProgram searches the command's PATH. exec.LookPath would search the guest's own.
func findProgram(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := defaultPath
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			search = value
		}
	}
	for _, folder := range filepath.SplitList(search) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if path := filepath.Join(folder, name); isProgram(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, errNotFound)
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// overlayEnv adds the entries of extra to env, replacing any that have the same name.
func overlayEnv(env, extra []string) ([]string, error) {
	for _, entry := range extra {
		name, _, ok := strings.Cut(entry, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("environment entry %q is not NAME=value", entry)
		}
		prefix := entry[:len(name)+1]
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, prefix) })
		env = append(env, entry)
	}
	return env, nil
}
