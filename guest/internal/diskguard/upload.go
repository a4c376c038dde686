package diskguard

import (
	"fmt"
	"io"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/bytesize"
)

// FullError is the error for an upload that would not fit. It matches syscall.ENOSPC.
type FullError struct{ message string }

func (e *FullError) Error() string { return e.message }

// Is makes errors.Is match ENOSPC.
func (e *FullError) Is(target error) bool { return target == syscall.ENOSPC }

// Meter wraps the content of an upload to an absolute path, so that reading it fails with a FullError before a limit is
// reached. size is the expected length, or -1 if that is unknown. If it cannot fit, the first read fails.
func (g *Guard) Meter(path string, content io.Reader, size int64) io.Reader {
	m := &meter{guard: g, content: content, promised: max(size, 0)}
	for _, q := range g.quotas {
		if q.covers(path) {
			m.quotas = append(m.quotas, q)
		}
	}
	if len(m.quotas) == 0 {
		return content
	}
	return m
}

type meter struct {
	guard   *Guard
	quotas  []*quota
	content io.Reader
	// promised is the expected size, which the first read checks. unbooked counts the bytes that have been read but not
	// yet added to the quotas.
	promised, unbooked int64
	began              bool
	// refusal is returned by every later read, because a buffered reader can drop an error and read again.
	refusal error
}

func (m *meter) Read(p []byte) (n int, err error) {
	if m.refusal == nil && !m.began {
		m.began, m.refusal = true, m.book(0, m.promised)
	}
	if m.refusal != nil {
		return 0, m.refusal
	}
	n, err = m.content.Read(p)
	if m.unbooked += int64(n); m.unbooked >= bytesize.MiB || err != nil && m.unbooked > 0 {
		if m.refusal, m.unbooked = m.book(m.unbooked, 0), 0; m.refusal != nil {
			return 0, m.refusal
		}
	}
	return n, err
}

// book adds arrived bytes to the quotas, and fails unless there is room for toCome more.
func (m *meter) book(arrived, toCome int64) error {
	g := m.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	g.look()
	for _, q := range m.quotas {
		q.uploaded += arrived
		spare := q.full() - q.used - toCome
		if q.uploaded <= spare && (q.lost <= spare || !q.needsWalk()) {
			continue
		}
		// Files may have been deleted since the last walk, so walk again before refusing the upload.
		lost := q.lost
		q.falseAlarm = g.measure(q, q.folders) < lost/4
		if q.used+toCome > q.full() {
			return &FullError{fmt.Sprintf("the sandbox is out of disk space for this upload: %s, of which %s is kept free. %s",
				q.state(), bytesize.Format(q.limit-q.full()), q.fix())}
		}
	}
	return nil
}
