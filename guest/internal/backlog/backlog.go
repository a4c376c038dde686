// Package backlog buffers the most recent output of a process, so that readers can attach and detach while it runs.
package backlog

import (
	"io"
	"slices"
	"sort"
	"sync"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// maxPieces limits the number of pieces. Each piece has a memory overhead, so the byte limit alone is not enough when
// stdout and stderr alternate in small writes.
const maxPieces = 8192

// Backlog holds stdout and stderr, interleaved in the order that they were written. An offset counts the bytes of both
// streams.
type Backlog struct {
	maxBytes int64

	mu         sync.Mutex
	pieces     []Piece
	start, end int64
	closed     bool
	changed    chan struct{}

	followers map[*Follower]bool
	// taken is the highest offset that any Follower has reached.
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

// Piece is a run of consecutive bytes from one stream.
type Piece struct {
	Kind   guestwire.Kind
	Offset int64
	Bytes  []byte
}

type writer struct {
	*Backlog
	kind guestwire.Kind
}

// Writer returns a writer for one of the streams. When the backlog is full, a write drops the oldest output. It blocks
// only if a Follower has not read that output yet.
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

// Close marks the end of the output, and wakes the waiting readers.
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

// Next returns the first buffered output at or after offset. If there is none, it returns a channel that closes when
// more may have arrived. After Close, that channel is nil.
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
