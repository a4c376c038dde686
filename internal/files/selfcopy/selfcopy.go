// Package selfcopy lets a program copy its own binary into a volume, from an image that has no shell or cp.
package selfcopy

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// To copies this program to dest, for any user to run. It renames a
// finished copy into place, because an init container can run more than once.
func To(dest string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := os.Open(path)
	if err != nil {
		return err
	}
	defer self.Close()

	temp, err := os.CreateTemp(filepath.Dir(dest), ".install-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, self)
	if err := errors.Join(err, temp.Chmod(0o555), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), dest)
}
