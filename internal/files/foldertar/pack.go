package foldertar

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/internal/files/mountpoints"
)

type packer struct {
	ctx     context.Context
	archive *tar.Writer
	mounts  map[string]bool
	options Options
	buffer  []byte
	// hugeBytes is the total size so far of the huge files that have to be read in full to find their holes.
	hugeBytes int64
	// listed counts entries as soon as their folder is read, which bounds the names that are held in memory.
	listed int
	// linked maps each inode that has several hard links to the path under which it was first archived.
	linked map[inode]*place
}

type inode struct{ device, number int64 }

func inodeOf(stat *unix.Stat_t) inode { return inode{int64(stat.Dev), int64(stat.Ino)} }

// place is a path stored as a name and a pointer to its parent, so that many deep paths take little memory.
type place struct {
	parent *place
	name   string
}

func (p *place) path() string {
	var names []string
	for ; p != nil; p = p.parent {
		names = append(names, p.name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// Options say what an archive may lack.
type Options struct {
	// Exclude picks entries by their path inside the folder. Whatever is below them is excluded too.
	Exclude func(path string) bool
	// Skip, if set, is called for each entry that cannot be saved, and Pack carries on without that entry. Otherwise
	// such an entry makes Pack fail.
	Skip func(cause error)
}

// Pack writes the archive of dir. Nothing should change dir meanwhile. If Pack fails, what it has written is not a
// whole archive.
func Pack(ctx context.Context, w io.Writer, dir string) error { return Options{}.Pack(ctx, w, dir) }

// Pack is the function Pack with these options.
func (o Options) Pack(ctx context.Context, w io.Writer, dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	mounts, err := mountpoints.Below(dir)
	if err != nil {
		return err
	}
	stat, err := statAt(unix.AT_FDCWD, dir)
	if err != nil {
		return failedAt(dir, err)
	}
	buffered := bufio.NewWriterSize(w, bufferBytes)
	p := &packer{
		ctx: ctx, archive: tar.NewWriter(buffered), mounts: mounts, options: o,
		buffer: make([]byte, chunkBytes), linked: map[inode]*place{},
	}
	if err := p.addFolder(entry{parent: unix.AT_FDCWD, name: dir, path: rootName, stat: stat}); err != nil {
		return err
	}
	if err := p.archive.WriteHeader(&tar.Header{Typeflag: typeEnd, Name: "end"}); err != nil {
		return err
	}
	return cmp.Or(p.archive.Close(), buffered.Flush())
}

// entry is something in the tree that is being packed.
type entry struct {
	parent     int
	name, path string
	place      *place
	depth      int
	stat       *unix.Stat_t
}

func (e entry) header(kind byte) *tar.Header {
	return &tar.Header{
		Format: tar.FormatPAX, Typeflag: kind, Name: e.path, Mode: int64(permissionsOf(e.stat)),
		Uid: int(e.stat.Uid), Gid: int(e.stat.Gid), ModTime: time.Unix(e.stat.Mtim.Unix()),
	}
}

func (p *packer) addFolder(e entry) (err error) {
	opened, err := openFolder(e.parent, e.name, e.stat, toRead)
	if err != nil {
		return p.skip(e, err)
	}
	defer func() { err = cmp.Or(err, failedAt(e.path, opened.close())) }()
	names, err := opened.names(p.buffer[:32<<10], MaxEntries-p.listed)
	if err != nil {
		return p.skip(e, err)
	}
	p.listed += len(names)
	if err := p.archive.WriteHeader(e.header(tar.TypeDir)); err != nil {
		return err
	}
	for _, name := range names {
		child := entry{parent: opened.fd, name: name, path: join(e.path, name), depth: e.depth + 1}
		child.place = &place{e.place, name}
		if err := p.add(child); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) add(e entry) (err error) {
	if err := p.ctx.Err(); err != nil || p.mounts[e.path] || (p.options.Exclude != nil && p.options.Exclude(e.path)) {
		return err
	}
	if e.depth > MaxDepth || len(e.path) > MaxPathBytes {
		return p.skip(e, errTooDeep)
	}
	if e.stat, err = statAt(e.parent, e.name); errors.Is(err, unix.ENOENT) {
		return nil // It was removed after its folder was read.
	} else if err != nil {
		return p.skip(e, err)
	}
	switch kindOf(e.stat) {
	case unix.S_IFDIR:
		return p.addFolder(e)
	case unix.S_IFREG, unix.S_IFLNK, unix.S_IFIFO:
		if err = p.addLeaf(e); errors.As(err, new(unreadable)) {
			delete(p.linked, inodeOf(e.stat)) // Later hard links must not point to this skipped entry.
			return p.skip(e, err)
		}
		return failedAt(e.path, err)
	default:
		return nil
	}
}

// unreadable wraps an error that occurred before any of the file was written to the archive, so the file can still be
// skipped.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// skip reports an entry that cannot be saved to Options.Skip. It returns an error instead if Skip is not set, or if the
// entry is the root folder. None of the entry may have been written yet.
func (p *packer) skip(e entry, cause error) error {
	if p.options.Skip == nil || e.depth == 0 {
		return failedAt(e.path, cause)
	}
	p.options.Skip(failedAt(e.path, cause))
	return nil
}

func (p *packer) addLeaf(e entry) error {
	if e.stat.Nlink > 1 {
		id := inodeOf(e.stat)
		if first, seen := p.linked[id]; seen {
			header := e.header(tar.TypeLink)
			header.Linkname = first.path()
			return p.archive.WriteHeader(header)
		}
		p.linked[id] = e.place
	}
	switch kindOf(e.stat) {
	case unix.S_IFLNK:
		n, err := unix.Readlinkat(e.parent, e.name, p.buffer[:MaxPathBytes])
		if err != nil {
			return err
		}
		header := e.header(tar.TypeSymlink)
		header.Linkname = string(p.buffer[:n])
		return p.archive.WriteHeader(header)
	case unix.S_IFIFO:
		return p.archive.WriteHeader(e.header(tar.TypeFifo))
	default:
		return p.addFile(e)
	}
}
