package imagebuild

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Copy is a step that copies files in, with the rules of a Dockerfile's COPY.
type Copy struct {
	// Source is a path in the archive. If it is a folder, its contents are copied, and not the folder itself.
	Source string
	// Destination is absolute. A single file goes inside it if it ends with a slash or is a folder already.
	Destination string
	UID, GID    int
	// Mode, if set, overrides the mode of each file and folder.
	Mode *fs.FileMode
}

// From unpacks the source from a tar archive.
func (c Copy) From(archive io.Reader) error {
	entries, source := tar.NewReader(archive), path.Join("/", c.Source)
	// written maps each name in the archive to its destination path, so that hard links can find their targets.
	written := map[string]string{}
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && source == "/":
			return MakeFolder(path.Clean(c.Destination), c.UID, c.GID) // The source may be an empty folder.
		case errors.Is(err, io.EOF) && len(written) == 0:
			return fmt.Errorf("the uploaded files have nothing at %s", c.Source)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("read the uploaded files: %w", err)
		}
		name := path.Join("/", header.Name)
		below, inside := strings.CutPrefix(name+"/", strings.TrimSuffix(source, "/")+"/")
		if !inside {
			continue
		}
		to := path.Join(c.Destination, below)
		if below == "" && header.Typeflag == tar.TypeDir {
			err = MakeFolder(to, c.UID, c.GID) // A destination that exists keeps its owner and its mode.
		} else {
			if below == "" && (strings.HasSuffix(c.Destination, "/") || isFolder(to)) {
				to = path.Join(to, path.Base(name))
			}
			err = c.write(to, header, entries, written[path.Join("/", header.Linkname)])
		}
		if written[name] = to; err != nil {
			return err
		}
	}
}

func (c Copy) write(to string, header *tar.Header, content io.Reader, linked string) error {
	if header.Typeflag == tar.TypeDir && isFolder(to) {
		// Leave an existing folder, such as /etc, as it is. It must not get the mode that it has in the user's
		// checkout.
		return nil
	}
	err := MakeFolder(path.Dir(to), c.UID, c.GID)
	if err == nil && isFolder(to) {
		err = fmt.Errorf("a file cannot take the place of the folder %s", to)
	}
	if err != nil {
		return err
	}
	_ = os.Remove(to) // If the removal fails, creating the new entry below reports the error.
	switch header.Typeflag {
	case tar.TypeDir:
		err = os.Mkdir(to, 0o700)
	case tar.TypeReg:
		err = writeFile(to, content)
	case tar.TypeSymlink:
		return errors.Join(os.Symlink(header.Linkname, to), os.Lchown(to, c.UID, c.GID))
	case tar.TypeLink:
		return os.Link(linked, to)
	default:
		err = fmt.Errorf("%s is a device or a pipe, which cannot be copied; leave it out with .dockerignore", header.Name)
	}
	if err != nil {
		return err
	}
	mode := header.FileInfo().Mode()
	if c.Mode != nil {
		mode = *c.Mode
	}
	// A change of owner clears the setuid bit, so the mode comes second.
	return errors.Join(os.Chown(to, c.UID, c.GID), os.Chmod(to, mode))
}

func writeFile(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// MakeFolder makes a folder and its parents, and gives those that are new to a user.
func MakeFolder(name string, uid, gid int) error {
	if isFolder(name) {
		return nil
	}
	if err := MakeFolder(path.Dir(name), uid, gid); err != nil {
		return err
	}
	if err := os.Mkdir(name, 0o755); err != nil {
		return err
	}
	return os.Chown(name, uid, gid)
}
