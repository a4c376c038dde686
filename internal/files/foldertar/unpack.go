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
	// levels is the stack of open folders from the root down to the one that is being filled.
	levels []level
	// file is the descriptor of the file that is being written. It is valid only while fileItem is set.
	file     int
	fileItem *item
}

// level is a folder that is being filled. Its mode and time are set after all its entries have been written. If folder
// is nil, its entries are skipped.
type level struct {
	*folder
	item *item
	// existed is true if the folder was already there, because clear did not remove it.
	existed bool
}

// Unpack replaces the contents of dir with an archive's. If it fails, dir holds only a part of them.
func Unpack(ctx context.Context, r io.Reader, dir string) error {
	return UnpackAround(ctx, r, dir, nil, nil)
}

// UnpackAround is like Unpack, but takes two lists of paths relative to dir. It leaves the paths in spared untouched,
// as it does mount points. It empties and refills the folders in pinned instead of recreating them, so that a bind
// mount of such a folder still shows its contents.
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
		return nil // Skip another user's entry that the caller could not have changed here either.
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

// finishTo finishes and closes the open file, and then the open folders until only the outermost depth of them remain.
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
		err = nil // The root user owns a volume's top folder, and may own the parents of a mount point.
	}
	return cmp.Or(err, l.close())
}
