package foldertar

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/files/mountpoints"
)

type unpacker struct {
	ctx     context.Context
	archive *reader
	dir     string
	mounts  map[string]bool
	pinned  []string
	buffer  []byte
	// levels has the folder that is being filled, after all its parents.
	levels []level
	// file is the one that is being written, if any.
	file     int
	fileItem *item
}

// level is a folder that gets its mode and time once it is full. With no folder, its entries are skipped.
type level struct {
	*folder
	item *item
	// existed means that clearing left the folder in place.
	existed bool
}

// Unpack replaces the contents of dir with an archive's. If it fails, dir holds only a part of them.
func Unpack(ctx context.Context, r io.Reader, dir string) error {
	return UnpackAround(ctx, r, dir, nil, nil)
}

// UnpackAround is Unpack with two lists of paths, relative to dir. It leaves those in spared alone, as it does mount
// points. The folders in pinned are filled in place, so that a mount of one elsewhere goes on showing it.
func UnpackAround(ctx context.Context, r io.Reader, dir string, spared, pinned []string) (err error) {
	u := &unpacker{
		ctx: ctx, archive: newReader(r), mounts: map[string]bool{},
		pinned: slices.Clone(pinned), buffer: make([]byte, bufferBytes),
	}
	if u.dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	mounts, err := mountpoints.Below(u.dir)
	if err != nil {
		return err
	}
	maps.Copy(u.mounts, mounts)
	for _, path := range spared {
		u.mounts[path] = true
	}
	for err == nil {
		var next *item
		if next, err = u.archive.next(); next == nil {
			break
		}
		if err = ctx.Err(); err == nil {
			err = u.take(next)
		}
	}
	return cmp.Or(err, u.finishTo(0))
}

func (u *unpacker) take(next *item) error {
	if next.Typeflag == typePiece {
		return u.write(next.offset)
	}
	if next.depth == 0 {
		return u.openRoot(next)
	}
	if err := u.finishTo(next.depth); err != nil {
		return err
	}
	parent := u.levels[next.depth-1]
	if next.Typeflag == tar.TypeDir {
		u.levels = append(u.levels, level{item: next})
	}
	if parent.folder == nil || u.mounts[next.Name] {
		return nil
	}
	if err := u.unpin(parent, next); err != nil {
		return err
	}
	err := u.create(parent, next)
	if parent.existed && next.Uid != os.Geteuid() && (isDenied(err) || errors.Is(err, unix.EEXIST)) {
		return nil // It is another user's, in a place where the caller could not have changed it either.
	}
	if err != nil {
		return failedAt(next.Name, err)
	}
	return u.write(0)
}

func (u *unpacker) openRoot(root *item) error {
	stat, err := statAt(unix.AT_FDCWD, u.dir)
	if err != nil {
		return failedAt(u.dir, err)
	}
	opened, err := openFolder(unix.AT_FDCWD, u.dir, stat, toChange)
	if err != nil {
		return failedAt(u.dir, err)
	}
	u.levels = []level{{opened, root, true}}
	_, err = u.clear(opened, rootName, 0)
	return err
}

// write copies the content of the current entry or piece to the open file.
func (u *unpacker) write(offset int64) error {
	for u.fileItem != nil {
		n, err := u.archive.content.Read(u.buffer)
		for data := u.buffer[:n]; len(data) > 0; {
			written, err := unix.Pwrite(u.file, data, offset)
			if errors.Is(err, unix.EINTR) {
				continue
			} else if err != nil {
				return failedAt(u.fileItem.Name, err)
			}
			data, offset = data[written:], offset+int64(written)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err = cmp.Or(err, u.ctx.Err()); err != nil {
			return failedAt(u.fileItem.Name, err)
		}
	}
	return nil
}

// finishTo closes the open file, and all folders but the first few.
func (u *unpacker) finishTo(depth int) (err error) {
	if file := u.fileItem; file != nil {
		parent := u.levels[file.depth-1]
		u.fileItem = nil
		// The time is set last, since closing can flush a write.
		err = cmp.Or(setOwnerAndMode(u.file, file), unix.Close(u.file), setTime(parent.fd, file.name, file))
		if parent.existed && isDenied(err) {
			err = nil
		}
		err = failedAt(file.Name, err)
	}
	for len(u.levels) > depth {
		last := u.levels[len(u.levels)-1]
		u.levels = u.levels[:len(u.levels)-1]
		if last.folder != nil {
			err = cmp.Or(err, failedAt(last.item.Name, last.finish()))
		}
	}
	return err
}

func (l level) finish() error {
	l.unlocked = false // The archive's mode takes the place of the old one.
	err := cmp.Or(setTime(l.fd, ".", l.item), setOwnerAndMode(l.fd, l.item))
	if l.existed && isDenied(err) {
		err = nil // A volume's own folder belongs to root, and so can those that lead to a mount point.
	}
	return cmp.Or(err, l.close())
}
