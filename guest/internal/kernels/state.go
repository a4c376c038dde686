package kernels

import (
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const (
	stateFile = "contexts.json"
	// maxStateBytes allows each context a folder of the greatest length, in JSON's longest escapes.
	maxStateBytes = maxContexts * 32 << 10
)

// load returns the contexts that an earlier guest left, and whether it left a list at all.
func load(dir string) (records []*record, found bool) {
	if dir == "" {
		return nil, false
	}
	// The user's code can replace the file, even with a named pipe.
	file, err := os.OpenFile(filepath.Join(dir, stateFile), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	return parseState(file), true
}

// parseState leaves out whatever is not a context.
func parseState(r io.Reader) (records []*record) {
	if err := json.NewDecoder(io.LimitReader(r, maxStateBytes)).Decode(&records); err != nil {
		slog.Error("cannot read the list of contexts, so the interpreter starts with none", "error", err)
		return nil
	}
	records = slices.DeleteFunc(records, func(r *record) bool {
		return r == nil || r.ID == "" || !languageName.MatchString(r.Language) || !filepath.IsAbs(r.Dir)
	})
	return records[:min(len(records), maxContexts)]
}

// save keeps the contexts' IDs valid after a restart, or a sleep that ends their kernels. A full disk does not stop cells.
func (s *Service) save() {
	if s.opts.StateDir == "" {
		return
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	text, _ := json.Marshal(s.records) // It holds only strings and booleans.
	s.mu.Unlock()
	err := s.opts.Gate.Do(func() error {
		path := filepath.Join(s.opts.StateDir, stateFile)
		_ = os.Remove(path + ".new")
		if err := os.WriteFile(path+".new", text, 0o600); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	})
	if err != nil {
		slog.Warn("cannot keep the list of contexts", "error", err)
	}
}
