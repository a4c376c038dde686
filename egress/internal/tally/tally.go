// Package tally counts each sandbox's decisions by host, in a bounded amount of memory.
package tally

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	// maxEntries is how many distinct entries one sandbox may have.
	maxEntries = 1000
	// reservedEntries is how many a sandbox gets whatever the others use, so that no tenant can blank another's record.
	reservedEntries = 32
	// sharedEntries is how many all sandboxes together may have beyond those. At 600 bytes each at most, they take 60 MB.
	sharedEntries = 100_000
	// maxHost is longer than any valid name, and cuts what a sandbox sends in place of one.
	maxHost = 260
)

// Key names a Sandbox. It has the namespace because a tenant can write any UID into a pod's owner reference.
type Key struct {
	Namespace string
	UID       types.UID
}

// Store has the record of every sandbox. Its zero value is ready to use.
type Store struct {
	// shared counts the entries in use out of sharedEntries.
	shared atomic.Int64

	mu      sync.Mutex
	records map[Key]*Record
}

// Record is one sandbox's tally. It has its own lock, so that sandboxes do not wait for each other.
type Record struct {
	store *Store
	// holders is guarded by the store's lock.
	holders int

	mu      sync.Mutex
	entries map[egresswire.Decision]*egresswire.TallyEntry
	// distinct counts the entries, apart from those for egresswire.OtherHosts.
	distinct int
	dropped  bool
}

// Hold returns a sandbox's record, and keeps it until the matching Release.
// The Sandbox and each of its pods hold it, so it outlasts a sleep and goes when they are all deleted.
func (s *Store) Hold(key Key) *Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil {
		s.records = map[Key]*Record{}
	}
	if s.records[key] == nil {
		s.records[key] = &Record{store: s}
	}
	s.records[key].holders++
	return s.records[key]
}

// Release undoes one Hold. The last one drops the record.
func (s *Store) Release(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.records[key]
	if r.holders--; r.holders > 0 {
		return
	}
	delete(s.records, key)
	r.mu.Lock()
	defer r.mu.Unlock()
	s.shared.Add(-int64(max(r.distinct-reservedEntries, 0)))
	r.entries, r.dropped = nil, true
}

// Entries returns a copy of a sandbox's entries, in no order.
func (s *Store) Entries(key Key) []egresswire.TallyEntry {
	s.mu.Lock()
	r := s.records[key]
	s.mu.Unlock()
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := make([]egresswire.TallyEntry, 0, len(r.entries))
	for _, entry := range r.entries {
		entries = append(entries, *entry)
	}
	return entries
}

// Add counts one decision. recordType is that of a DNS question, or empty.
func (r *Record) Add(decision egresswire.Decision, recordType string) {
	host := strings.ToLower(decision.Host)
	decision.Host = host[:min(len(host), maxHost)]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dropped { // A connection can end after its sandbox has gone.
		return
	}
	entry := r.entryFor(decision)
	switch recordType {
	case "A":
		entry.A++
	case "AAAA":
		entry.AAAA++
	default:
		entry.Other++
	}
	if entry.Last = time.Now(); entry.First.IsZero() {
		entry.First = entry.Last
	}
}

func (r *Record) entryFor(decision egresswire.Decision) *egresswire.TallyEntry {
	if entry := r.entries[decision]; entry != nil {
		return entry
	}
	if r.takeRoom() {
		// The strings may be slices of a whole request, which they would keep in memory.
		decision.Host, decision.Secret = strings.Clone(decision.Host), strings.Clone(decision.Secret)
	} else {
		decision = egresswire.Decision{Host: egresswire.OtherHosts, Allowed: decision.Allowed}
	}
	if r.entries == nil {
		r.entries = map[egresswire.Decision]*egresswire.TallyEntry{}
	}
	if r.entries[decision] == nil {
		r.entries[decision] = &egresswire.TallyEntry{Decision: decision}
	}
	return r.entries[decision]
}

// takeRoom reports whether the record may have one more distinct entry, and if so counts it.
func (r *Record) takeRoom() bool {
	if r.distinct >= maxEntries {
		return false
	}
	if r.distinct >= reservedEntries && r.store.shared.Add(1) > sharedEntries {
		r.store.shared.Add(-1)
		return false
	}
	r.distinct++
	return true
}
