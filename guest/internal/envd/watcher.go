package envd

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/envd/wire"
)

const (
	maxUnreadEvents = 10_000
	// watcherLife is how long a watcher lasts without being polled. It expires because its caller may have crashed, and
	// a sandbox can have only a few watches.
	watcherLife = time.Hour
)

// watcher is a watch that is not tied to a connection. It buffers its events until a caller polls for them.
type watcher struct {
	stop   context.CancelFunc
	expiry *time.Timer
	// stopped is closed once the watch has been closed, and so no longer counts towards the limit on watches.
	stopped chan struct{}

	mu     sync.Mutex
	unread []*wire.FileEvent
	// err is why the watcher has stopped. It is returned after the caller has read the remaining events.
	err error
}

// watchers has the watchers by their ids.
type watchers struct {
	mu   sync.Mutex
	byID map[string]*watcher
}

func (s *server) createWatcher(ctx context.Context, request *wire.WatchRequest) (*wire.Watcher, error) {
	source, err := s.startWatch(ctx, request)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	id, w := rand.Text(), &watcher{stop: stop, stopped: make(chan struct{})}
	s.watchers.mu.Lock()
	defer s.watchers.mu.Unlock()
	w.expiry = time.AfterFunc(watcherLife, func() { _ = s.watchers.remove(id) })
	s.watchers.byID[id] = w
	go w.collect(ctx, source)
	return &wire.Watcher{WatcherId: id}, nil
}

// collect buffers the watch's events. If the watch fails, it stays open until the watcher is removed, so that the limit
// on watches also limits the number of watchers.
func (w *watcher) collect(ctx context.Context, source *watch) {
	defer close(w.stopped)
	defer source.Close()
	for w.add(source.next(ctx)) {
	}
	<-ctx.Done()
}

// add buffers events, and reports whether the watcher can continue.
func (w *watcher) add(events []*wire.FileEvent, err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err = err; len(w.unread)+len(events) > maxUnreadEvents {
		w.err = failure(connect.CodeDataLoss, "the watcher stopped at %d unread events; start another, and ask it more often",
			maxUnreadEvents)
	} else {
		w.unread = append(w.unread, events...)
	}
	return w.err == nil
}

func (s *server) watcherEvents(_ context.Context, request *wire.Watcher) (*wire.WatcherEvents, error) {
	s.watchers.mu.Lock()
	w := s.watchers.byID[request.GetWatcherId()]
	s.watchers.mu.Unlock()
	if w == nil {
		return nil, noSuchWatcher(request.GetWatcherId())
	}
	w.expiry.Reset(watcherLife)
	w.mu.Lock()
	defer w.mu.Unlock()
	events := w.unread
	if w.unread = nil; len(events) == 0 && w.err != nil {
		return nil, w.err
	}
	return &wire.WatcherEvents{Events: events}, nil
}

func (s *server) removeWatcher(_ context.Context, request *wire.Watcher) (*wire.Empty, error) {
	return &wire.Empty{}, s.watchers.remove(request.GetWatcherId())
}

func (all *watchers) remove(id string) error {
	all.mu.Lock()
	w := all.byID[id]
	delete(all.byID, id)
	all.mu.Unlock()
	if w == nil {
		return noSuchWatcher(id)
	}
	w.expiry.Stop()
	w.stop()
	<-w.stopped
	return nil
}

func noSuchWatcher(id string) error {
	return failure(connect.CodeNotFound,
		"there is no watcher %.64q; one ends with the sandbox's memory, or when it is not asked for an hour", id)
}
