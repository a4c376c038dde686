package sandboxd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// maxTreeEntries is sandboxd's limit on a listing of more than one level.
const maxTreeEntries = 10_000

type fileEntry struct {
	Name       string    `json:"name"`
	Size       int64     `json:"size"`
	Type       string    `json:"type"`
	ModifiedAt time.Time `json:"modified_at"`
	Mode       string    `json:"mode"`
}

func entryOf(name string, info fs.FileInfo) fileEntry {
	return fileEntry{name, info.Size(), reply.TypeOf(info), info.ModTime().UTC(), fmt.Sprintf("%04o", info.Mode().Perm())}
}

func (s rest) get(w http.ResponseWriter, r *http.Request, name string) error {
	q := query{values: r.URL.Query()}
	expected, stat, depth := q.choice("type", "file", "directory"), q.flag("stat"), q.depth()
	if q.err != nil {
		return q.err
	}
	at, err := s.files.Confined(name)
	if err != nil {
		return err
	}
	switch info, err := s.files.Stat(at); {
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular():
		return files.ErrNotFile
	case expected != "" && expected != reply.TypeOf(info):
		return refusal{http.StatusConflict, "it is a " + reply.TypeOf(info)}
	case stat:
		reply.JSON(w, http.StatusOK, entryOf(path.Base(path.Join("/", name)), info))
		return nil
	case info.IsDir():
		return s.list(w, name, at, depth)
	default:
		return reply.File(w, r, s.files, at)
	}
}

func (s rest) list(w http.ResponseWriter, name, at string, depth int) error {
	limit := guestwire.MaxEntries
	if depth > 1 {
		limit = maxTreeEntries
	}
	found, err := s.files.List(at, depth, limit)
	if err != nil {
		return err
	}
	entries := make([]fileEntry, len(found))
	for i, entry := range found {
		entries[i] = entryOf(entry.Name, entry.Info)
	}
	reply.JSON(w, http.StatusOK, map[string]any{"path": "/" + strings.TrimPrefix(name, "/"), "entries": entries})
	return nil
}

func (s rest) put(r *http.Request, name string) error {
	q, condition := query{values: r.URL.Query()}, r.Header.Get("If-None-Match")
	kind, archive, parents := q.choice("type", "file", "directory"), q.choice("extract", "tar") != "", q.flag("parents")
	options := files.WriteOptions{Size: r.ContentLength, Mode: q.mode(), Append: q.flag("append"), CreateOnly: condition != ""}
	switch {
	case q.err != nil:
		return q.err
	case options.CreateOnly && condition != "*":
		return invalid("If-None-Match must be *")
	case (archive || kind == "directory") && (options.Append || options.CreateOnly), archive && kind != "":
		return invalid("append and If-None-Match are only for a file, and extract takes no type")
	}
	at, err := s.files.Confined(name)
	if err != nil {
		return err
	}
	folderMode := fs.FileMode(0o755)
	if options.Mode != nil {
		folderMode = *options.Mode
	}
	if kind == "directory" {
		return inTheWay(s.files.MakeFolder(at, folderMode, parents))
	}
	var content io.Reader = r.Body
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		if content, _, err = reply.FormFile(r); err != nil {
			return invalid("%v", err)
		}
	}
	if archive {
		return inTheWay(s.extract(at, folderMode, content))
	}
	err = s.files.Write(at, content, options)
	if options.CreateOnly && errors.Is(err, fs.ErrExist) {
		return refusal{http.StatusPreconditionFailed, "it exists already"}
	}
	return inTheWay(err)
}

// inTheWay returns 409 Conflict for a write that finds a file where it needs a folder, or the reverse. The default
// mapping suits reads, for which such a path is simply missing.
func inTheWay(err error) error {
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, files.ErrNotFile) {
		return refusal{http.StatusConflict, err.Error()}
	}
	return err
}

// entry returns the path of something to remove, move or copy. It refuses the work folder itself.
func (s rest) entry(name string) (string, error) {
	at, err := s.files.ConfinedEntry(name)
	if err == nil && s.files.Name(at) == "" {
		return "", invalid("name something inside the work folder, and not the folder itself")
	}
	return at, err
}

func (s rest) remove(r *http.Request, name string) error {
	q := query{values: r.URL.Query()}
	recursive := q.flag("recursive")
	at, err := s.entry(name)
	if err = errors.Join(q.err, err); err != nil {
		return err
	}
	return s.files.Remove(at, recursive)
}

func (s rest) transfer(r *http.Request, name string, do func(from, to string, overwrite bool) error) error {
	q := query{values: r.URL.Query()}
	overwrite := q.flag("overwrite")
	if q.values.Get("destination") == "" {
		q.refuse("destination", "given")
	}
	if q.err != nil {
		return q.err
	}
	from, err := s.entry(name)
	if err != nil {
		return err
	}
	to, err := s.entry(q.values.Get("destination"))
	if err != nil {
		return err
	}
	return do(from, to, overwrite)
}
