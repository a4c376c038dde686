//go:build linux

package wrapper

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// chooseRunsc puts the call's version of runsc first on the PATH, on a node that got gVisor from the installer.
// A sandbox keeps the version that it began with, which for one that is restored is the version that saved it.
func (c *call) chooseRunsc() error {
	versions, root := runscdir.In(c.stateDir), flagValue(c.flags, "--root=")
	version := versions.For(root, c.sandboxID)
	if version == "" {
		return nil
	}
	switch pin := runscdir.PinFile(root, c.sandboxID); {
	case c.isSandbox && c.command == "create":
		if saved := strings.TrimPrefix(c.savedBy, runscdir.DigestPrefix); c.hint == sleepwire.HintRestore && versions.Has(saved) {
			version = saved
		}
		if err := errors.Join(os.MkdirAll(root, 0o711), os.RemoveAll(pin), os.Symlink(version, pin)); err != nil {
			return err
		}
	case c.isSandbox && c.command == "delete":
		if err := os.Remove(pin); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Setenv("PATH", versions.Path(version)+":"+os.Getenv("PATH"))
}
