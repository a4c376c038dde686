package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/client"
)

// download sends a file as an attachment, so that the browser never shows it as a page of the console's origin.
func (c *Console) download(w http.ResponseWriter, r *http.Request) {
	file := r.URL.Query().Get("file")
	t, err := c.find(r.Context(), r)
	if err == nil && !t.Bound() {
		err = errNoSandboxYet
	}
	saved := &attachment{w: w, name: hidden.ReplaceAllString(path.Base(file), "_")}
	if err == nil {
		err = t.handle.Download(r.Context(), file, saved)
	}
	switch {
	case err == nil:
		saved.begin() // An empty file has had no Write.
	case saved.begun:
		panic(http.ErrAbortHandler) // Ending the response would pass part of the file off as all of it.
	default:
		c.renderProblem(w, r, err)
	}
}

// attachment sets its headers with the first bytes, so that an earlier failure can still be a page.
type attachment struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) begin() {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "application/octet-stream")
		a.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
}

func (a *attachment) Write(content []byte) (int, error) {
	a.begin()
	return a.w.Write(content)
}

// upload streams each file of a form into a folder. The field replace counts only if it comes before the files.
func (c *Console) upload(ctx context.Context, r *http.Request, t target) (outcome, error) {
	// A browser shows no answer until it has sent everything.
	defer func() { _, _ = io.Copy(io.Discard, r.Body) }()
	folder := path.Clean(r.URL.Query().Get("path"))
	form, err := r.MultipartReader()
	if err != nil {
		return outcome{}, inputError{err}
	}
	existing, err := t.handle.ReadDir(ctx, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return outcome{}, err
	}
	var sent, kept []string
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return uploaded(sent, kept)
		} else if err != nil {
			return outcome{}, err
		}
		switch name := part.FileName(); {
		case part.FormName() == "replace":
			existing = nil
		case name == "":
		case slices.ContainsFunc(existing, func(old client.FileInfo) bool { return old.Name == name }):
			kept = append(kept, name)
		default:
			if err := t.handle.Upload(ctx, path.Join(folder, name), part); err != nil {
				return outcome{}, fmt.Errorf("%s did not arrive, after %d that did: %w", name, len(sent), err)
			}
			sent = append(sent, name)
		}
	}
}

func uploaded(sent, kept []string) (outcome, error) {
	switch {
	case len(kept) > 0:
		const text = "not uploaded, because the folder has the name already: %s. To overwrite, tick “Replace files of the same name”"
		err := fmt.Errorf(text, strings.Join(kept, ", "))
		if len(sent) > 0 {
			err = fmt.Errorf("%w. Uploaded: %s", err, strings.Join(sent, ", "))
		}
		return outcome{}, err
	case len(sent) == 0:
		return outcome{}, inputError{errors.New("choose a file to upload")}
	default:
		return done("Uploaded " + strings.Join(sent, ", ") + ".")
	}
}
