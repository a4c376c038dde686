// Package variables keeps a sandbox's own environment variables, which every command gets.
package variables

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/egressenv"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	fileName = "variables.json"
	// maxJSONBytes allows for JSON's longest escape, which encodes one byte as six.
	maxJSONBytes = 8 * guestwire.MaxVariableBytes
)

// The reasons for which Add refuses, other than a failure to write.
var (
	ErrInvalid = errors.New("bad variables")
	ErrNoState = errors.New("this sandbox cannot keep variables, because its files are not saved and a restart would lose them; " +
		"set global.sleep.files=true and give the template a workingDir other than /, or pass the variables to each command")
)

// Store holds the variables in memory, and a copy in the state folder. That copy survives a restart of the container,
// and is saved with the sandbox.
type Store struct {
	dir    string
	gate   *gate.Gate
	egress *egressenv.Source
	// adding is held from reading current until replacing it. A stored map is never modified, so readers need no lock.
	adding  sync.Mutex
	current atomic.Pointer[map[string]string]
}

// Open returns a Store with the variables that are saved in dir. If dir is "", the Store stays empty and Add fails.
func Open(dir string, gate *gate.Gate) *Store {
	// Without a state folder, keep the CA bundle in /dev/shm, which is writable even if the root file system is not.
	s := &Store{dir: dir, gate: gate, egress: egressenv.New(cmp.Or(dir, "/dev/shm"), gate)}
	s.current.Store(&map[string]string{})
	if dir == "" {
		return s
	}
	// The user's code can replace the file, even with a named pipe.
	file, err := os.OpenFile(filepath.Join(dir, fileName), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		defer file.Close()
		var kept map[string]string
		if kept, err = Parse(file); err == nil {
			s.current.Store(&kept)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Error("cannot read the sandbox's variables, so commands run without them", "error", err)
	}
	return s
}

// Parse reads a JSON object of variables. Its errors are ErrInvalid, and never quote a value.
func Parse(r io.Reader) (map[string]string, error) {
	var variables map[string]string
	text, err := io.ReadAll(io.LimitReader(r, maxJSONBytes+1))
	if err != nil || len(text) > maxJSONBytes || json.Unmarshal(text, &variables) != nil || variables == nil {
		return nil, fmt.Errorf("%w: send a JSON object of strings, which together take at most %d bytes",
			ErrInvalid, guestwire.MaxVariableBytes)
	}
	return variables, check(variables)
}

func check(variables map[string]string) error {
	if err := guestwire.CheckVariables(variables); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

// Add sets the given variables and leaves the others unchanged. If it returns an error, nothing has changed.
func (s *Store) Add(added map[string]string) error {
	if len(added) == 0 {
		return nil
	}
	if s.dir == "" {
		return ErrNoState
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	all := s.All()
	maps.Copy(all, added)
	if err := check(all); err != nil {
		return err
	}
	return s.gate.Do(func() error {
		if err := s.write(all); err != nil {
			return fmt.Errorf("cannot keep the variables: %w", err)
		}
		s.current.Store(&all)
		return nil
	})
}

// write replaces the file in one step, and syncs it first so that a crash of the node cannot leave it empty.
func (s *Store) write(all map[string]string) error {
	draft, err := os.CreateTemp(s.dir, fileName+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(json.NewEncoder(draft).Encode(all), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), filepath.Join(s.dir, fileName))
}

// All returns a copy of the variables.
func (s *Store) All() map[string]string { return maps.Clone(*s.current.Load()) }

// ForCommand returns the variables for a command that is about to start: those from egress, overridden by the sandbox's
// own.
func (s *Store) ForCommand() map[string]string {
	variables := s.FromEgress()
	maps.Copy(variables, *s.current.Load())
	return variables
}

// FromEgress returns the placeholders for the sandbox's secrets, and the variables that make programs trust egress's
// CA.
func (s *Store) FromEgress() map[string]string { return s.egress.Variables() }

// Environ returns variables as NAME=value entries, in order.
func Environ(variables map[string]string) (entries []string) {
	for name, value := range variables {
		entries = append(entries, name+"="+value)
	}
	slices.Sort(entries)
	return entries
}
