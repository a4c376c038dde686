// Package reply has the helpers that the guest's HTTP APIs share for reading requests and writing responses.
package reply

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/internal/files/tarball"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Caller returns the caller's user name or, if there is none, the method by which the router authenticated them.
func Caller(header http.Header) string {
	name, _ := url.PathUnescape(header.Get(guestwire.HeaderCaller))
	name = cmp.Or(name, header.Get(guestwire.HeaderCallerVia))
	return strings.Clone(name[:min(len(name), 256)])
}

// ContentType sets a response's content type. It also forbids browsers to sniff another type, because the content comes
// from the sandbox and cannot be trusted.
func ContentType(w http.ResponseWriter, kind string) {
	w.Header().Set("Content-Type", kind)
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

// JSON writes a response with body encoded as JSON.
func JSON(w http.ResponseWriter, status int, body any) {
	ContentType(w, "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // Fails only if the caller has left.
}

// Refuse answers with a guestwire.Error.
func Refuse(w http.ResponseWriter, status int, format string, args ...any) {
	JSON(w, status, guestwire.Error{Message: fmt.Sprintf(format, args...)})
}

// NoSuchCall answers 404 to a request for a route that the guest does not have.
func NoSuchCall(w http.ResponseWriter, r *http.Request) {
	Refuse(w, http.StatusNotFound, guestwire.NoSuchCall+" %s %q", r.Method, r.URL.Path)
}

// File responds with a file's content. If it returns an error, nothing has been sent.
func File(w http.ResponseWriter, r *http.Request, service *files.Service, path string) error {
	file, info, err := service.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	ContentType(w, "application/octet-stream")
	if !files.SizeIsUnknown(path) {
		http.ServeContent(w, r, "", info.ModTime(), file)
	} else if _, err := io.Copy(w, file); err != nil {
		panic(http.ErrAbortHandler) // Abort, so that the caller cannot mistake a partial file for a whole one.
	}
	return nil
}

// CompressedFile is like File, but compresses with gzip and does not support range requests.
func CompressedFile(w http.ResponseWriter, service *files.Service, path string) error {
	file, _, err := service.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	ContentType(w, "application/octet-stream")
	w.Header().Set("Content-Encoding", "gzip")
	w.Header().Set("Vary", "Accept-Encoding")
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // Only a bad level fails.
	if _, err := io.Copy(compressed, file); err != nil || compressed.Close() != nil {
		panic(http.ErrAbortHandler) // Abort, so that the caller cannot mistake a partial file for a whole one.
	}
	return nil
}

// Listing responds with a folder's entries, as a list of guestwire.FileInfo. If it returns an error, nothing has been
// sent.
func Listing(w http.ResponseWriter, service *files.Service, path string) error {
	entries, err := service.List(path, 1, guestwire.MaxEntries)
	if err != nil {
		return err
	}
	infos := make([]guestwire.FileInfo, len(entries))
	for i, entry := range entries {
		infos[i] = guestwire.FileInfo{
			Name: entry.Name, Size: entry.Info.Size(), Type: TypeOf(entry.Info), ModTime: float64(entry.Info.ModTime().UnixMicro()) / 1e6,
		}
	}
	JSON(w, http.StatusOK, infos)
	return nil
}

// TypeOf returns "directory" or "file", which are the only two types that agent-sandbox's clients know.
func TypeOf(info fs.FileInfo) string {
	if info.IsDir() {
		return "directory"
	}
	return "file"
}

// Written responds to a request to write a file. err is the result of the write.
func Written(w http.ResponseWriter, name string, err error) {
	if err == nil {
		JSON(w, http.StatusOK, map[string]string{"message": fmt.Sprintf("Wrote %q.", name)})
		return
	}
	status := StatusOf(err)
	if status == http.StatusNotFound {
		// For a write, this means that the path is not a regular file or a parent is not a folder.
		status = http.StatusBadRequest
	}
	Refuse(w, status, "cannot write %q: %v", name, err)
}

// StatusOf gives the status for a failure of the file service.
func StatusOf(err error) int {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case is(files.ErrOutside, files.ErrNoChown, tarball.ErrUnsafe, fs.ErrPermission, syscall.EROFS):
		return http.StatusForbidden
	case is(fs.ErrNotExist, files.ErrNotFile, syscall.ENOTDIR, syscall.ELOOP, syscall.ENXIO):
		return http.StatusNotFound
	case is(files.ErrTooMany, files.ErrIntoItself, files.ErrNoMetadata, tar.ErrHeader, fs.ErrExist, io.ErrUnexpectedEOF),
		is(syscall.EINVAL, syscall.ENAMETOOLONG):
		return http.StatusBadRequest
	case is(syscall.ENOSPC, syscall.EDQUOT):
		return http.StatusInsufficientStorage
	default:
		return http.StatusInternalServerError
	}
}

// FormFile returns the part named "file" of a multipart form, and its file name with any folders.
func FormFile(r *http.Request) (content io.Reader, name string, err error) {
	parts, err := r.MultipartReader()
	for err == nil {
		var part *multipart.Part
		if part, err = parts.NextPart(); err == nil && part.FormName() == "file" {
			// Part.FileName would drop the folders.
			_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
			return part, params["filename"], nil
		}
	}
	return nil, "", fmt.Errorf(`send a multipart form with a part named "file": %w`, err)
}
