package backlog

// Follower is a reader that misses no output. Writers block instead of dropping output that it has not read.
type Follower struct {
	// Dropped is how many bytes were discarded before this Follower attached, without any Follower having read them.
	Dropped int64

	backlog *Backlog
	offset  int64
}

// Follow returns a Follower that starts at the first buffered byte that no other Follower has taken. The caller must
// close it.
func (b *Backlog) Follow() *Follower {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := &Follower{Dropped: max(b.start-b.taken, 0), backlog: b, offset: max(b.start, b.taken)}
	b.taken = f.offset
	b.followers[f] = true
	return f
}

// Next calls Backlog.Next at the Follower's offset. The offset advances only when Take is called.
func (f *Follower) Next() (piece Piece, more <-chan struct{}) { return f.backlog.Next(f.offset) }

// Take advances past a piece that Next returned. Call it once the piece has been delivered.
func (f *Follower) Take(piece Piece) {
	b := f.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	f.offset = piece.Offset + int64(len(piece.Bytes))
	b.taken = max(b.taken, f.offset)
	b.room.Broadcast()
}

// Close lets the writers go on without the Follower. It may be called twice, and from any goroutine.
func (f *Follower) Close() {
	b := f.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.followers, f)
	b.room.Broadcast()
}

// Drain stops writers from blocking, and lets the backlog exceed its limit instead, so Followers still get all output.
// Call it when the process has exited, and only the output that is buffered in its pipes remains.
func (b *Backlog) Drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.draining = true
	b.room.Broadcast()
}

// isAwaited reports whether a Follower has yet to take some of the oldest piece.
func (b *Backlog) isAwaited() bool {
	for f := range b.followers {
		if f.offset < b.pieces[1].Offset {
			return true
		}
	}
	return false
}
