// Package backlog keeps the latest output of a process, for readers that come and go.
package backlog

import (
	"io"
	"slices"
	"sort"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// A piece costs memory beyond its bytes, so streams that alternate in small writes are bounded by count.
const maxPieces = 8192

// Backlog is two streams in the order that they were written. An offset counts the bytes of both.
type Backlog struct {
	maxBytes int64

	mu         sync.Mutex
	pieces     []Piece
	start, end int64
	closed     bool
	changed    chan struct{}

	followers map[*Follower]bool
	// taken is the furthest that any Follower has come.
	taken    int64
	draining bool
	// room wakes the writers that wait for a Follower.
	room sync.Cond
}

// New returns a Backlog that keeps at least the latest maxBytes.
func New(maxBytes int64) *Backlog {
	b := &Backlog{maxBytes: maxBytes, followers: map[*Follower]bool{}}
	b.room.L = &b.mu
	return b
}

// Piece is some of one stream.
type Piece struct {
	Kind   guestwire.Kind
	Offset int64
	Bytes  []byte
}

type writer struct {
	*Backlog
	kind guestwire.Kind
}

// Writer returns one of the streams. The oldest output makes way, so it blocks only for a Follower.
func (b *Backlog) Writer(kind guestwire.Kind) io.Writer { return writer{b, kind} }

func (w writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := len(w.pieces) - 1; last >= 0 && w.pieces[last].Kind == w.kind && len(w.pieces[last].Bytes)+len(p) <= guestwire.MaxChunk {
		w.pieces[last].Bytes = append(w.pieces[last].Bytes, p...)
	} else {
		w.pieces = append(w.pieces, Piece{w.kind, w.end, slices.Clone(p)})
	}
	w.end += int64(len(p))
	w.announce()
	for len(w.pieces) > maxPieces || (len(w.pieces) > 1 && w.end-w.pieces[1].Offset >= w.maxBytes) {
		switch {
		case !w.isAwaited():
			w.pieces[0] = Piece{}
			w.pieces = w.pieces[1:]
			w.start = w.pieces[0].Offset
		case w.draining:
			return len(p), nil
		default:
			w.room.Wait()
		}
	}
	return len(p), nil
}

// Close says that there will be no more.
func (b *Backlog) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.announce()
}

func (b *Backlog) announce() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// Next returns the first output that is left from an offset on. If there is none, it returns
// a channel that closes when that may have changed, or nil after Close.
func (b *Backlog) Next(offset int64) (piece Piece, more <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if offset = max(offset, b.start); offset < b.end {
		i := sort.Search(len(b.pieces), func(i int) bool { return b.pieces[i].Offset > offset }) - 1
		piece = b.pieces[i]
		return Piece{piece.Kind, offset, piece.Bytes[offset-piece.Offset:]}, nil
	}
	if b.changed == nil && !b.closed {
		b.changed = make(chan struct{})
	}
	return Piece{}, b.changed
}
