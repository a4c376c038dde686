// Package journal remembers the commands that the guest has started.
package journal

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/internal/runtime/redact"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const maxArgs, maxArgBytes = 64, 1024

// Journal holds the latest records. It is safe for concurrent use.
type Journal struct {
	mu      sync.Mutex
	entries []*Entry
	// count numbers the entries.
	count int
	// path is the file in which the entries are persisted, and appended is how much it has grown since it was last
	// rewritten.
	path     string
	appended int
}

// Entry is one command.
type Entry struct {
	journal *Journal
	number  int
	record  guestwire.Record
}

// Begin notes a command that is about to start. The credentials in its arguments are masked before they are kept.
func (j *Journal) Begin(id, caller string, args []string) *Entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	entry := j.add(guestwire.Record{ID: id, Caller: caller, Args: redact.Args(abridge(args)), Started: time.Now().UTC()})
	j.keep(entry)
	return entry
}

func (j *Journal) add(record guestwire.Record) *Entry {
	j.count++
	entry := &Entry{j, j.count, record}
	j.entries = append(j.entries, entry)
	if len(j.entries) > guestwire.MaxRecords {
		j.entries = slices.Delete(j.entries, 0, 1)
	}
	return entry
}

func abridge(args []string) (kept []string) {
	left := maxArgBytes
	for i, arg := range args {
		if len(arg) > left || i == maxArgs {
			return append(kept, arg[:min(len(arg), left)]+"…")
		}
		kept, left = append(kept, strings.Clone(arg)), left-len(arg)
	}
	return kept
}

// End notes how the command ended.
func (e *Entry) End(exit guestwire.Exit) {
	exit.Error = strings.Clone(exit.Error[:min(len(exit.Error), maxArgBytes)])
	maskExit(&exit)
	e.journal.mu.Lock()
	defer e.journal.mu.Unlock()
	e.record.Exit = &exit
	e.journal.keep(e)
}

// maskExit masks credentials in the error and the message, because either may quote the command.
func maskExit(exit *guestwire.Exit) {
	exit.Error, exit.Message = redact.Text(exit.Error), redact.Text(exit.Message)
}

// Record returns the entry as it is now.
func (e *Entry) Record() guestwire.Record {
	e.journal.mu.Lock()
	defer e.journal.mu.Unlock()
	return e.record
}

// Records returns all the records, oldest first.
func (j *Journal) Records() []guestwire.Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	records := make([]guestwire.Record, len(j.entries))
	for i, entry := range j.entries {
		records[i] = entry.record
	}
	return records
}
