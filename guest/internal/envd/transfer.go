package envd

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"mime/multipart"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	metadataHeader   = "X-Metadata-"
	maxMetadataBytes = 4096
	maxFormFiles     = 10_000
)

// errBadRequest marks an error in the request itself, as opposed to an error of the file service.
var errBadRequest = errors.New("bad request")

func badRequest(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errBadRequest, fmt.Sprintf(format, args...))
}

// statusOf returns the HTTP status for an error. It uses 404 only for a missing file, because that is how E2B's SDKs
// read it.
func statusOf(err error) int {
	status := reply.StatusOf(err)
	if errors.Is(err, errBadRequest) || status == http.StatusNotFound && !errors.Is(err, fs.ErrNotExist) {
		return http.StatusBadRequest
	}
	return status
}

// sentContent wraps an upload's body, so that a failure to read or decode it is reported as a bad request and not as a
// disk error.
type sentContent struct{ io.Reader }

func (c sentContent) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A reader's end is never wrapped.
		err = badRequest("%v", err)
	}
	return n, err
}

// transferUser returns the user for an upload or a download. The query takes precedence over the header, because a
// signed URL's signature covers the user in the query.
func (s *server) transferUser(r *http.Request) (account, error) {
	user, err := s.userNamed(cmp.Or(r.URL.Query().Get("username"), r.Header.Get(guestwire.HeaderUser)))
	if err != nil {
		return user, badRequest("%v; name no user to get the sandbox's own", err)
	}
	return user, nil
}

func (s *server) download(w http.ResponseWriter, r *http.Request) {
	user, err := s.transferUser(r)
	if err != nil {
		refuse(w, statusOf(err), err)
		return
	}
	path := user.path(r.URL.Query().Get("path"))
	// Compress only if gzip is the sole encoding offered. Clients offer several by default, and name gzip alone when
	// their user asks for it.
	if r.Header.Get("Accept-Encoding") == "gzip" && r.Header.Get("Range") == "" && r.Method == http.MethodGet {
		err = reply.CompressedFile(w, s.files, path)
	} else {
		err = reply.File(w, r, s.files, path)
	}
	if err != nil {
		refuse(w, statusOf(err), fmt.Errorf("cannot read %.300q: %w", path, err))
	}
}

// uploaded is one entry of an upload's answer.
type uploaded struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	Path     string            `json:"path"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// upload is one request's files.
type upload struct {
	user    account
	options files.WriteOptions
	written []uploaded
}

func (s *server) upload(w http.ResponseWriter, r *http.Request) {
	var u upload
	var err error
	if u.user, err = s.transferUser(r); err == nil {
		err = u.receive(r)
	}
	if err != nil {
		if len(u.written) > 0 {
			err = fmt.Errorf("%w (files written before that: %d)", err, len(u.written))
		}
		refuse(w, statusOf(err), err)
		return
	}
	reply.JSON(w, http.StatusOK, u.written)
}

func (u *upload) receive(r *http.Request) (err error) {
	u.options.Owner = u.user.owner
	if u.options.Metadata, err = metadataOf(r.Header); err != nil {
		return err
	}
	body, size := io.Reader(r.Body), r.ContentLength
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return badRequest("the body is not gzip: %v", err)
		}
		size = 0
	default:
		return badRequest("the encoding %.40q is unknown; use gzip or none", encoding)
	}
	name := r.URL.Query().Get("path")
	switch kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind {
	case "application/octet-stream":
		u.options.Size = size
		return u.write(name, body)
	case "multipart/form-data":
		return u.receiveForm(multipart.NewReader(body, params["boundary"]), name)
	default:
		return badRequest("the content type must be application/octet-stream or multipart/form-data")
	}
}

// receiveForm writes each part named "file". If name is set, the form may have only one such part, and name overrides
// its file name.
func (u *upload) receiveForm(form *multipart.Reader, name string) error {
	for {
		part, err := form.NextPart()
		switch {
		case err == io.EOF && len(u.written) > 0: // Compare with ==, because a truncated form gives a wrapped EOF.
			return nil
		case err != nil:
			return badRequest(`send a whole form, with a part named "file": %v`, err)
		case part.FormName() != "file":
			continue
		case name != "" && len(u.written) > 0:
			return badRequest("a path in the query names one file; leave it out to send several")
		case len(u.written) == maxFormFiles:
			return badRequest("a form can have %d files; send the rest in another", maxFormFiles)
		}
		// Part.FileName would drop the folders.
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err := u.write(cmp.Or(name, params["filename"]), part); err != nil {
			return err
		}
	}
}

func (u *upload) write(name string, content io.Reader) error {
	if name == "" || strings.HasSuffix(name, "/") {
		return badRequest("the path %.300q names no file", name)
	}
	service, path := u.user.files, u.user.path(name)
	create := func() error { return service.Write(path, sentContent{content}, u.options) }
	if err := service.CreateFor(u.user.owner, filepath.Dir(path), create); err != nil {
		return fmt.Errorf("cannot write %.300q: %w", path, err)
	}
	u.written = append(u.written, uploaded{Name: filepath.Base(path), Type: "file", Path: path, Metadata: u.options.Metadata})
	return nil
}

func metadataOf(header http.Header) (map[string]string, error) {
	metadata, size := map[string]string{}, 0
	for name, values := range header {
		if key, ok := strings.CutPrefix(name, metadataHeader); ok {
			metadata[strings.ToLower(key)] = values[0]
			if size += len(key) + len(values[0]); key == "" || size > maxMetadataBytes {
				return nil, badRequest("a file's metadata needs keys that are not empty, and can take %d bytes", maxMetadataBytes)
			}
		}
	}
	return metadata, nil
}
