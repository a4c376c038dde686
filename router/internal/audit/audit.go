// Package audit writes one JSON line for each request.
package audit

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/paddock-sandbox/paddock/router/internal/preview"
)

// The caller chooses these two, and may not choose how long a line is.
const (
	maxMethod = 32
	maxPath   = 256
)

// Anyone can cause lines that name no caller, and could use them to push the others out of a rotated log.
const anonymousPerSecond, anonymousBurst = 10, 200

// Entry is what is known of a request. A field is empty if the request was refused before that was known.
type Entry struct {
	Began                        time.Time
	Source, Caller, Via, TokenID string
	Namespace, Sandbox, UID      string
	Port                         uint16
	Method                       string
	// Target may have a query, which is never written.
	Target string
	Result string
	Status int
}

// Anonymous reports whether anyone at all could have sent the request.
func (e *Entry) Anonymous() bool {
	return e.Caller == "" && (e.Via == "" || e.Via == preview.ViaPublic)
}

// Log batches lines, so that a request never waits for the output.
type Log struct {
	lines     slog.Handler
	spool     *spool
	anonymous *rate.Limiter
}

// New starts a Log, which runs until Close.
func New(out io.Writer) *Log {
	spool := newSpool(out)
	return &Log{slog.NewJSONHandler(spool, nil), spool, rate.NewLimiter(anonymousPerSecond, anonymousBurst)}
}

// Record writes the line of a request that has just ended.
func (l *Log) Record(e *Entry) {
	if e.Anonymous() && !l.anonymous.Allow() {
		l.spool.omitted.Add(1)
		return
	}
	path := e.Target
	if i := strings.IndexAny(path, "?;#"); i >= 0 {
		path = path[:i]
	}
	line := slog.NewRecord(e.Began, slog.LevelInfo, "request", 0)
	line.AddAttrs(
		slog.String("source", e.Source), slog.String("caller", e.Caller), slog.String("via", e.Via), slog.String("tokenID", e.TokenID),
		slog.String("namespace", e.Namespace), slog.String("sandbox", e.Sandbox), slog.String("uid", e.UID), slog.Int("port", int(e.Port)),
		slog.String("method", clip(e.Method, maxMethod)), slog.String("path", clip(path, maxPath)),
		slog.String("result", e.Result), slog.Int("status", e.Status), slog.Int64("microseconds", time.Since(e.Began).Microseconds()),
	)
	_ = l.lines.Handle(context.Background(), line) // The spool counts what it cannot take.
}

// Lost is the number of lines that were not written.
func (l *Log) Lost() int64 { return l.spool.lost.Load() }

// Close writes the lines that are waiting.
func (l *Log) Close() { l.spool.close() }

func clip(s string, most int) string {
	if len(s) > most {
		return s[:most] + "..."
	}
	return s
}
