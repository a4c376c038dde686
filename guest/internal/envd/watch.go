package envd

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
)

var eventTypes = map[files.Change]wire.EventType{
	files.Created:     wire.EventType_EVENT_TYPE_CREATE,
	files.Written:     wire.EventType_EVENT_TYPE_WRITE,
	files.Removed:     wire.EventType_EVENT_TYPE_REMOVE,
	files.Renamed:     wire.EventType_EVENT_TYPE_RENAME,
	files.ModeChanged: wire.EventType_EVENT_TYPE_CHMOD,
}

// watch converts the changes of a files.Watch to envd's events.
type watch struct {
	*files.Watch
	// path is the folder as the caller knows it, and realPath is the same with no links in it.
	path, realPath string
	withEntries    bool
	describer      describer
}

func (s *server) startWatch(ctx context.Context, request *wire.WatchRequest) (*watch, error) {
	user, err := s.userOf(ctx)
	if err != nil {
		return nil, err
	}
	w := &watch{path: user.path(request.GetPath()), withEntries: request.GetIncludeEntry(), describer: s.newDescriber()}
	if w.realPath, err = s.files.Below("/", w.path); err == nil {
		w.Watch, err = s.files.Watch(w.realPath, request.GetRecursive())
	}
	if err != nil {
		return nil, fileFailure("watch", w.path, err)
	}
	return w, nil
}

// next waits for a change, and returns its events. envd has no event for missed changes, so those end the watch with an
// error. A folder that the sandbox may not read is skipped without an error, as in a listing.
func (w *watch) next(ctx context.Context) ([]*wire.FileEvent, error) {
	change, err := w.Next(ctx)
	switch {
	case errors.Is(err, files.ErrWatchedGone):
		return nil, failure(connect.CodeNotFound, "cannot go on watching %.300q: %v", w.path, err)
	case err != nil:
		return nil, err
	case errors.Is(change.Cause, fs.ErrPermission):
		return nil, nil
	case change.Change == files.Missed:
		return nil, failure(connect.CodeDataLoss, "the watch of %.300q missed some changes: %v", w.path, change.Cause)
	case change.Replaced: // E2B's envd overwrites a file in place, so its clients expect a write event.
		return w.events(change.Path, files.Written), nil
	case change.Filled:
		return w.events(change.Path, files.Created, files.Written), nil
	default:
		return w.events(change.Path, change.Change), nil
	}
}

func (w *watch) events(path string, changes ...files.Change) (events []*wire.FileEvent) {
	name, _ := filepath.Rel(w.realPath, path)
	for _, change := range changes {
		event := &wire.FileEvent{Name: validText(name), Type: eventTypes[change]}
		if w.withEntries && change != files.Removed && change != files.Renamed {
			event.Entry, _ = w.describer.describe(filepath.Join(w.path, name)) // It may be gone already.
		}
		events = append(events, event)
	}
	return events
}

func (s *server) watchDir(
	ctx context.Context, request *wire.WatchRequest, stream *connect.ServerStream[wire.WatchDirResponse],
) error {
	w, err := s.startWatch(ctx, request)
	if err != nil {
		return err
	}
	defer w.Close()
	for err = stream.Send(&wire.WatchDirResponse{Event: &wire.WatchDirResponse_Start{Start: &wire.Empty{}}}); err == nil; {
		err = w.sendNext(ctx, stream)
	}
	return err
}

// sendNext sends the next change, or a keepalive if none comes in time.
func (w *watch) sendNext(ctx context.Context, stream *connect.ServerStream[wire.WatchDirResponse]) error {
	quiet, cancel := context.WithTimeout(ctx, keepaliveInterval(ctx))
	defer cancel()
	events, err := w.next(quiet)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return stream.Send(&wire.WatchDirResponse{Event: &wire.WatchDirResponse_Keepalive{Keepalive: &wire.Empty{}}})
	}
	for _, event := range events {
		if err := stream.Send(&wire.WatchDirResponse{Event: &wire.WatchDirResponse_Filesystem{Filesystem: event}}); err != nil {
			return err
		}
	}
	return err
}
