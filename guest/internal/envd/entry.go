package envd

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
)

// describer builds the API's file entries. It caches the names of users and groups, because each lookup reads a file.
type describer struct {
	files         *files.Service
	users, groups map[uint32]string
}

func (s *server) newDescriber() describer {
	return describer{s.files, map[uint32]string{}, map[uint32]string{}}
}

// describe returns the entry for a path. If the path is a symbolic link, the type, mode and metadata are those of its
// target, and the other fields describe the link itself.
func (d describer) describe(path string) (*wire.Entry, error) {
	info, err := d.files.Lstat(path)
	if err != nil {
		return nil, err
	}
	entry := &wire.Entry{
		Name: validText(filepath.Base(path)), Path: validText(path), Type: typeOf(info), Size: info.Size(),
		Mode: uint32(info.Mode().Perm()), Permissions: info.Mode().String(), Metadata: map[string]string{},
	}
	// Leave out a date that is out of range, so that it cannot fail a whole listing.
	if modified := timestamppb.New(info.ModTime()); modified.IsValid() {
		entry.ModifiedTime = modified
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		entry.Owner, entry.Group = nameOf(d.users, stat.Uid, userName), nameOf(d.groups, stat.Gid, groupName)
	}
	for key, value := range d.files.Metadata(path) {
		entry.Metadata[validText(key)] = validText(value)
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := d.files.Below("/", path)
		if err != nil { // The links form a loop.
			target, _ = os.Readlink(path)
		}
		entry.IsSymlink, entry.SymlinkTarget, entry.Type = true, new(validText(target)), wire.FileType_FILE_TYPE_SYMLINK
		if info, err := d.files.Stat(path); err == nil {
			entry.Type, entry.Mode = typeOf(info), uint32(info.Mode().Perm())
		}
	}
	return entry, nil
}

// typeOf reports a pipe or a device as a file, because E2B's SDKs drop entries that have no type from a listing.
func typeOf(info fs.FileInfo) wire.FileType {
	if info.IsDir() {
		return wire.FileType_FILE_TYPE_DIRECTORY
	}
	return wire.FileType_FILE_TYPE_FILE
}

func nameOf(known map[uint32]string, id uint32, lookUp func(id string) string) string {
	if known[id] == "" {
		known[id] = validText(lookUp(strconv.FormatUint(uint64(id), 10)))
	}
	return known[id]
}

// userName and groupName return the number itself if the image has no name for it.
func userName(id string) string {
	if found, err := user.LookupId(id); err == nil {
		return found.Username
	}
	return id
}

func groupName(id string) string {
	if found, err := user.LookupGroupId(id); err == nil {
		return found.Name
	}
	return id
}
