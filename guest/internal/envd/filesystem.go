package envd

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"syscall"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// fileFailure converts an error of the file service to a Connect error. It uses not_found only for a missing path,
// because that is how E2B's SDKs read the code.
func fileFailure(verb, path string, err error) error {
	code := connect.CodeInvalidArgument
	switch status := reply.StatusOf(err); {
	case errors.Is(err, fs.ErrNotExist):
		code = connect.CodeNotFound
	case errors.Is(err, fs.ErrExist):
		code = connect.CodeAlreadyExists
	case errors.Is(err, files.ErrTooManyWatches):
		code = connect.CodeResourceExhausted
	case status == http.StatusForbidden:
		code = connect.CodePermissionDenied
	case status >= http.StatusInternalServerError:
		code = connect.CodeInternal
	}
	return failure(code, "cannot %s %.300q: %v", verb, path, err)
}

func (s *server) entryResponse(path string) (*wire.EntryResponse, error) {
	entry, err := s.newDescriber().describe(path)
	if errors.Is(err, syscall.ENOTDIR) { // Nothing exists below a file.
		err = syscall.ENOENT
	}
	if err != nil {
		return nil, fileFailure("describe", path, err)
	}
	return &wire.EntryResponse{Entry: entry}, nil
}

func (s *server) stat(ctx context.Context, request *wire.PathRequest) (*wire.EntryResponse, error) {
	user, err := s.userOf(ctx)
	if err != nil {
		return nil, err
	}
	return s.entryResponse(user.path(request.GetPath()))
}

func (s *server) listDir(ctx context.Context, request *wire.ListDirRequest) (*wire.ListDirResponse, error) {
	user, err := s.userOf(ctx)
	if err != nil {
		return nil, err
	}
	path := user.path(request.GetPath())
	found, err := s.files.List(path, int(request.GetDepth()), guestwire.MaxEntries)
	if err != nil {
		return nil, fileFailure("list", path, err)
	}
	list, describer := &wire.ListDirResponse{}, s.newDescriber()
	for _, each := range found {
		if entry, err := describer.describe(filepath.Join(path, each.Name)); err == nil {
			// An error means that the entry has just been removed.
			list.Entries = append(list.Entries, entry)
		}
	}
	return list, nil
}

func (s *server) makeDir(ctx context.Context, request *wire.PathRequest) (*wire.EntryResponse, error) {
	user, err := s.userOf(ctx)
	if err != nil {
		return nil, err
	}
	path := user.path(request.GetPath())
	// E2B's SDKs read already_exists as "the folder is there", so a file of that name must give another code.
	if info, missing := s.files.Stat(path); missing == nil && info.IsDir() {
		return nil, fileFailure("make the folder", path, syscall.EEXIST)
	}
	err = s.files.CreateFor(user.owner, path, func() error { return s.files.MakeFolder(path, 0o755, true) })
	if errors.Is(err, fs.ErrExist) {
		if info, missing := s.files.Stat(path); missing != nil || !info.IsDir() {
			return nil, failure(connect.CodeInvalidArgument, "cannot make the folder %.300q: a file has that name", path)
		}
	}
	if err != nil {
		return nil, fileFailure("make the folder", path, err)
	}
	return s.entryResponse(path)
}

func (s *server) move(ctx context.Context, request *wire.MoveRequest) (*wire.EntryResponse, error) {
	user, err := s.userOf(ctx)
	if err != nil {
		return nil, err
	}
	if request.GetSource() == "" || request.GetDestination() == "" {
		return nil, failure(connect.CodeInvalidArgument, "a move needs a source and a destination")
	}
	from, to := user.path(request.GetSource()), user.path(request.GetDestination())
	if from != to {
		err = s.files.CreateFor(user.owner, filepath.Dir(to), func() error { return s.files.Move(from, to, true) })
	}
	if errors.Is(err, fs.ErrExist) {
		return nil, fileFailure("move to", to, err)
	} else if err != nil {
		return nil, fileFailure("move", from, err)
	}
	return s.entryResponse(to)
}

func (s *server) remove(ctx context.Context, request *wire.PathRequest) (*wire.Empty, error) {
	user, err := s.userOf(ctx)
	if err != nil {
		return nil, err
	}
	path := user.path(request.GetPath())
	// An empty path would mean the whole work folder, and is more likely a variable that was never set.
	if request.GetPath() == "" || path == "/" {
		return nil, failure(connect.CodeInvalidArgument, "name a file or folder to remove, other than /")
	}
	if err := s.files.Remove(path, true); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fileFailure("remove", path, err)
	}
	return &wire.Empty{}, nil
}
