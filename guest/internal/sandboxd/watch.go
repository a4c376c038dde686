package sandboxd

import (
	"context"
	"errors"
	"io/fs"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/sandboxd/wire"
)

var eventTypes = map[files.Change]wire.FileEventType{
	files.Created:     wire.FileEventType_FILE_EVENT_TYPE_CREATE,
	files.Written:     wire.FileEventType_FILE_EVENT_TYPE_WRITE,
	files.Removed:     wire.FileEventType_FILE_EVENT_TYPE_REMOVE,
	files.Renamed:     wire.FileEventType_FILE_EVENT_TYPE_RENAME,
	files.ModeChanged: wire.FileEventType_FILE_EVENT_TYPE_CHMOD,
	files.Missed:      wire.FileEventType_FILE_EVENT_TYPE_ERROR,
}

func (s rpc) watch(
	ctx context.Context, request *connect.Request[wire.WatchRequest], stream *connect.ServerStream[wire.FileEvent],
) error {
	path, err := s.folder(request.Msg.GetPath())
	if err != nil {
		return err
	}
	watch, err := s.files.Watch(path, request.Msg.GetRecursive())
	if err != nil {
		code := connect.CodeResourceExhausted
		if errors.Is(err, fs.ErrPermission) {
			code = connect.CodePermissionDenied
		}
		return failure(code, "cannot watch %.200q: %v", request.Msg.GetPath(), err)
	}
	defer watch.Close()
	// Send(nil) sends only the headers, which tell the caller that the watch is active.
	for err = stream.Send(nil); err == nil; {
		var event files.Event
		if event, err = watch.Next(ctx); err == nil {
			err = stream.Send(s.fileEvent(event))
		}
	}
	if errors.Is(err, files.ErrWatchedGone) { // sandboxd reports this as an error event, and not as a gRPC status.
		return stream.Send(s.fileEvent(files.Event{Change: files.Missed, Path: path, Cause: err}))
	}
	return err
}

func (s rpc) fileEvent(event files.Event) *wire.FileEvent {
	message := &wire.FileEvent{Type: eventTypes[event.Change], Path: validText(s.files.Name(event.Path))}
	if event.Cause != nil {
		message.Error = validText(event.Cause.Error())
	}
	return message
}
