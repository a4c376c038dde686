package client

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// FileInfo is an entry of a folder in a sandbox.
type FileInfo struct {
	Name    string
	Size    int64
	IsDir   bool
	ModTime time.Time
}

func pathQuery(path string) url.Values { return url.Values{guestwire.FileParam: {path}} }

// Upload streams content to a file, creating its parent folders. The path means what it would to a command: it is
// absolute or relative to the work folder, and may be anywhere that a command could write. The file appears, or
// is replaced, only once all of it has arrived. If content is an executable file, so is the copy.
func (s *Sandbox) Upload(ctx context.Context, path string, content io.Reader) error {
	query := pathQuery(path)
	if file, ok := content.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
			query.Set(guestwire.ExecutableParam, "true")
		}
	}
	return s.put(ctx, guestwire.FilePath, query, content)
}

func (s *Sandbox) put(ctx context.Context, route string, query url.Values, content io.Reader) error {
	body, err := s.call(ctx, http.MethodPut, route, query, io.NopCloser(content))
	if err != nil {
		return fmt.Errorf("upload to sandbox %s: %w", s.displayName(), err)
	}
	defer body.Close()
	_, _ = io.CopyN(io.Discard, body, 64<<10) // So that the connection can be reused.
	return nil
}

// Download streams a file to w. The path is read as in Upload.
func (s *Sandbox) Download(ctx context.Context, path string, w io.Writer) error {
	return s.fetch(ctx, guestwire.FilePath, path, func(body io.Reader) error {
		_, err := io.Copy(w, body)
		return err
	})
}

func (s *Sandbox) fetch(ctx context.Context, route, path string, read func(io.Reader) error) error {
	body, err := s.get(ctx, route, pathQuery(path))
	if err == nil {
		defer body.Close()
		err = read(body)
	}
	if err != nil {
		return fmt.Errorf("download from sandbox %s: %w", s.displayName(), err)
	}
	return nil
}

// ReadDir lists a folder in name order. The path is read as in Upload.
func (s *Sandbox) ReadDir(ctx context.Context, path string) ([]FileInfo, error) {
	entries, err := getList[guestwire.FileInfo](ctx, s, guestwire.ListPath, pathQuery(path), guestwire.MaxEntries)
	if err != nil {
		return nil, fmt.Errorf("list a folder of sandbox %s: %w", s.displayName(), err)
	}
	infos := make([]FileInfo, len(entries))
	for i, entry := range entries {
		infos[i] = FileInfo{entry.Name, entry.Size, entry.Type == "directory", time.UnixMicro(int64(entry.ModTime * 1e6))}
	}
	return infos, nil
}
