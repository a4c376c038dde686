package audit

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	flushInterval = 50 * time.Millisecond
	// maxWaiting is about 20,000 lines.
	maxWaiting    = 8 << 20
	countInterval = 10 * time.Second
	closeWait     = 3 * time.Second
)

// spool takes whole lines, and passes them on in batches.
type spool struct {
	out           io.Writer
	stop, stopped chan struct{}
	lost          atomic.Int64
	omitted       atomic.Int64 // requests without a line, since the last count was written

	mu      sync.Mutex
	waiting []byte

	// Only run uses these.
	batch    []byte
	reported int64 // how much of lost the output has been told of
	torn     bool  // the output ends in part of a line
}

func newSpool(out io.Writer) *spool {
	s := &spool{out: out, stop: make(chan struct{}), stopped: make(chan struct{})}
	go s.run()
	return s
}

func (s *spool) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting)+len(line) > maxWaiting {
		s.lost.Add(1)
	} else {
		s.waiting = append(s.waiting, line...)
	}
	return len(line), nil
}

func (s *spool) run() {
	defer close(s.stopped)
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	counts := time.NewTicker(countInterval)
	defer counts.Stop()
	for {
		select {
		case <-ticker.C:
			s.flush()
		case <-counts.C:
			s.countOmitted()
		case <-s.stop:
			s.countOmitted()
			s.flush()
			return
		}
	}
}

func (s *spool) countOmitted() {
	if omitted := s.omitted.Swap(0); omitted > 0 {
		slog.New(slog.NewJSONHandler(s, nil)).Warn("anonymous requests not logged", "requests", omitted)
	}
}

func (s *spool) flush() {
	s.mu.Lock()
	s.batch, s.waiting = s.waiting, s.batch[:0]
	s.mu.Unlock()
	if n, err := s.write(s.batch); err != nil {
		lines := bytes.Count(s.batch[n:], []byte("\n"))
		s.lost.Add(int64(lines))
		slog.Error("cannot write the audit log", "lines", lines, "error", err)
		return
	}
	if lost := s.lost.Load(); lost > s.reported {
		var notice bytes.Buffer
		slog.New(slog.NewJSONHandler(&notice, nil)).Error("audit lines lost", "lines", lost-s.reported)
		if _, err := s.write(notice.Bytes()); err == nil {
			s.reported = lost
		}
	}
}

func (s *spool) write(lines []byte) (int, error) {
	if len(lines) == 0 {
		return 0, nil
	}
	if s.torn {
		if _, err := io.WriteString(s.out, "\n"); err != nil {
			return 0, err
		}
	}
	n, err := s.out.Write(lines)
	s.torn = n > 0 && lines[n-1] != '\n'
	return n, err
}

func (s *spool) close() {
	close(s.stop)
	select {
	case <-s.stopped:
	case <-time.After(closeWait):
		slog.Error("the audit log's last lines are lost: nothing is reading it")
	}
}
