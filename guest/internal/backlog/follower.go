package backlog

// Follower is a reader that misses nothing: the writers wait while it is a whole backlog behind.
type Follower struct {
	// Dropped is how many bytes made way before it came, without any Follower having taken them.
	Dropped int64

	backlog *Backlog
	offset  int64
}

// Follow returns a Follower that starts with the first byte that no other has taken. It must be closed.
func (b *Backlog) Follow() *Follower {
	b.mu.Lock()
	defer b.mu.Unlock()
	f := &Follower{Dropped: max(b.start-b.taken, 0), backlog: b, offset: max(b.start, b.taken)}
	b.taken = f.offset
	b.followers[f] = true
	return f
}

// Next is Backlog.Next from where the Follower is. It returns the same output until Take.
func (f *Follower) Next() (piece Piece, more <-chan struct{}) { return f.backlog.Next(f.offset) }

// Take moves past a piece that Next returned, once it has been passed on.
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

// Drain stops the writers from waiting, for when only what a pipe holds is still to come. Followers still get all of it.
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
