package console

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/client"
)

// maxShown is how much of a file or of a process's output a page shows.
const maxShown = 256 << 10

var errShownEnough = errors.New("the rest is not shown")

type files struct {
	// Path is absolute, or relative to the work folder.
	Path   string
	Crumbs []crumb
	// Text is set for a file, and Entries for a folder.
	Text    *shownText
	Entries []fileEntry
	Paging  paging
}

type crumb struct{ Name, Path string }

type fileEntry struct {
	client.FileInfo
	Path string
}

// filesTab shows the file that the parameter file names, or else the folder that path names.
func (c *Console) filesTab(ctx context.Context, r *http.Request, t target) (any, error) {
	if !t.Awake() {
		return nil, nil
	}
	sandbox, query := t.handle.Passive(), r.URL.Query()
	if file := query.Get("file"); file != "" {
		f := files{Path: file, Crumbs: crumbsOf(path.Clean(file)), Text: &shownText{}}
		if err := sandbox.Download(ctx, file, f.Text); !errors.Is(err, errShownEnough) {
			return f, err
		}
		return f, nil
	}
	f := files{Path: path.Clean(query.Get("path"))}
	f.Crumbs = crumbsOf(f.Path)
	infos, err := sandbox.ReadDir(ctx, f.Path)
	for _, info := range infos {
		f.Entries = append(f.Entries, fileEntry{info, path.Join(f.Path, info.Name)})
	}
	slices.SortStableFunc(f.Entries, foldersFirst)
	f.Entries, f.Paging = pageOf(r, f.Entries)
	return f, err
}

func foldersFirst(a, b fileEntry) int {
	switch {
	case a.IsDir == b.IsDir:
		return 0
	case a.IsDir:
		return -1
	default:
		return 1
	}
}

// crumbsOf returns the folders that lead to a clean path, and then the path itself.
func crumbsOf(clean string) []crumb {
	crumbs := []crumb{{"Work folder", "."}}
	if path.IsAbs(clean) {
		crumbs = []crumb{{"Root", "/"}}
	}
	for name := range strings.SplitSeq(clean, "/") {
		if name != "" && name != "." {
			crumbs = append(crumbs, crumb{name, path.Join(crumbs[len(crumbs)-1].Path, name)})
		}
	}
	return crumbs
}

// shownText takes the start of a file, and stops the download there.
type shownText struct {
	start []byte
	Cut   bool
}

func (s *shownText) Write(more []byte) (int, error) {
	room := maxShown - len(s.start)
	if s.start = append(s.start, more[:min(len(more), room)]...); len(more) > room {
		s.Cut = true
		return room, errShownEnough
	}
	return len(more), nil
}

func (s *shownText) Binary() bool { return bytes.IndexByte(s.start, 0) >= 0 }

func (s *shownText) String() string { return strings.ReplaceAll(string(s.start), "\r\n", "\n") }
