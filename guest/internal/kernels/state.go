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
	// maxStateBytes allows every context a folder path of the maximum length, even if JSON escapes each byte.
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

// parseState decodes the list of contexts, and drops any invalid entries.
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

// save stores the list of contexts, so that their IDs stay valid after a restart, or after a sleep that ends their
// kernels. It only logs a failure, so that cells still run on a full disk.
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
