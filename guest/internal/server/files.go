package server

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/tarball"

	"github.com/paddock-sandbox/paddock/guest/internal/workspace"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

// rootedName reads a path as agent-sandbox does: a leading slash is the work folder.
func rootedName(path string) string {
	return cmp.Or(strings.TrimLeft(path, "/"), ".")
}

// localName reads a path as a command would. An absolute path elsewhere stays
// absolute, and the workspace refuses it.
func (s *server) localName(r *http.Request) string {
	path := r.URL.Query().Get(guestwire.FileParam)
	if path == s.files.Dir() {
		return "."
	}
	if inside, ok := strings.CutPrefix(path, strings.TrimSuffix(s.files.Dir(), "/")+"/"); ok {
		return rootedName(inside)
	}
	return cmp.Or(path, ".")
}

func (s *server) upload(w http.ResponseWriter, r *http.Request) {
	parts, err := r.MultipartReader()
	for err == nil {
		part, nextErr := parts.NextPart()
		if err = nextErr; err != nil || part.FormName() != "file" {
			continue
		}
		// Part.FileName would drop the folders.
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		s.store(w, rootedName(params["filename"]), part, r.ContentLength, false)
		return
	}
	refuse(w, http.StatusBadRequest, `send a multipart form with a part named "file": %v`, err)
}

func (s *server) store(w http.ResponseWriter, name string, content io.Reader, size int64, executable bool) {
	if err := s.receive(name, content, size, func(content io.Reader) error { return s.files.Write(name, content, executable) }); err != nil {
		status := statusOf(err)
		if status == http.StatusNotFound { // The name, or a parent, is the wrong kind of thing.
			status = http.StatusBadRequest
		}
		refuse(w, status, "cannot write %q: %v", name, err)
		return
	}
	reply(w, http.StatusOK, map[string]string{"message": fmt.Sprintf("Wrote %q.", name)})
}

// receive runs work that writes what a caller sends. A freeze holds it between two reads, and a full disk ends it.
func (s *server) receive(name string, content io.Reader, size int64, write func(io.Reader) error) error {
	content = s.disk.Meter(filepath.Join(s.files.Dir(), name), content, size)
	return s.gate.Do(func() error { return write(s.gate.Outside(content)) })
}

func (s *server) download(w http.ResponseWriter, r *http.Request, name string) {
	file, info, err := s.files.OpenFile(name)
	if err != nil {
		refuse(w, statusOf(err), "cannot read %q: %v", name, err)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, "", info.ModTime(), file)
}

func (s *server) list(w http.ResponseWriter, name string) {
	infos, err := s.files.List(name)
	if err != nil {
		refuse(w, statusOf(err), "cannot list %q: %v", name, err)
		return
	}
	entries := make([]guestwire.FileInfo, len(infos))
	for i, info := range infos {
		entries[i] = guestwire.FileInfo{Name: info.Name(), Size: info.Size(), Type: "file", ModTime: float64(info.ModTime().UnixMicro()) / 1e6}
		if info.IsDir() {
			entries[i].Type = "directory"
		}
	}
	reply(w, http.StatusOK, entries)
}

func (s *server) exists(w http.ResponseWriter, path string) {
	_, err := s.files.Stat(rootedName(path))
	if err != nil && statusOf(err) != http.StatusNotFound {
		refuse(w, statusOf(err), "cannot check %q: %v", path, err)
		return
	}
	reply(w, http.StatusOK, struct {
		Path   string `json:"path"`
		Exists bool   `json:"exists"`
	}{path, err == nil})
}

func statusOf(err error) int {
	is := func(targets ...error) bool {
		for _, target := range targets {
			if errors.Is(err, target) {
				return true
			}
		}
		return false
	}
	switch {
	case is(workspace.ErrOutside, tarball.ErrUnsafe, fs.ErrPermission, syscall.EROFS):
		return http.StatusForbidden
	case is(fs.ErrNotExist, workspace.ErrNotFile, syscall.ENOTDIR, syscall.ELOOP, syscall.ENXIO):
		return http.StatusNotFound
	case is(workspace.ErrTooLarge, tar.ErrHeader, fs.ErrExist, io.ErrUnexpectedEOF, syscall.EINVAL, syscall.ENAMETOOLONG):
		return http.StatusBadRequest
	case is(syscall.ENOSPC, syscall.EDQUOT):
		return http.StatusInsufficientStorage
	default:
		return http.StatusInternalServerError
	}
}
