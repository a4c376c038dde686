package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrNoChown means that a file could not be given to the user that it was for.
var ErrNoChown = errors.New("cannot give a file to another user; the template must leave the container the capability CHOWN")

// Owner is the user and group that new files are for. A nil Owner is the guest's own user.
type Owner struct{ UID, GID int }

func (o *Owner) give(path string) error {
	if o == nil {
		return nil
	}
	if err := os.Lchown(path, o.UID, o.GID); err != nil {
		return fmt.Errorf("%w (%v)", ErrNoChown, causeOf(err)) //nolint:errorlint // causeOf would keep only the errno.
	}
	return nil
}

// CreateFor calls create, which makes folder and any missing parents, and then gives the new folders to owner.
func (s *Service) CreateFor(owner *Owner, folder string, create func() error) error {
	if owner == nil {
		return create()
	}
	folder, err := resolve(folder)
	if err != nil {
		return err
	}
	var missing []string
	for ; isMissing(folder); folder = filepath.Dir(folder) {
		missing = append(missing, folder)
	}
	// Set the owner even if create fails. It may have made some of the folders, and a retry would see them as already
	// there and never set their owner.
	err = create()
	return errors.Join(err, s.change(func() error {
		for _, made := range missing {
			if err := owner.give(made); err != nil && !isMissing(made) {
				return err
			}
		}
		return nil
	}))
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
