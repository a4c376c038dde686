package client

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// ReadResult says how far Process.Read got.
type ReadResult struct {
	// Next is the offset for the next call. Offsets count the bytes of both streams.
	Next int64
	// Skipped is how many bytes were no longer kept.
	Skipped int64
	// Result is nil unless the process has ended and all of its output has been read.
	Result *Result
}

// Read copies the process's output from an offset on, until the process exits or wait has passed. The time that it
// takes to wake the sandbox does not count. Unlike Wait, it lets the sandbox sleep between calls. A nil writer discards.
// Next is valid even with an error.
func (p *Process) Read(ctx context.Context, offset int64, wait time.Duration, stdout, stderr io.Writer) (ReadResult, error) {
	query := p.query()
	query.Set(guestwire.OffsetParam, strconv.FormatInt(offset, 10))
	conn, err := p.sandbox.dial(ctx, guestwire.OutputPath, query)
	if err != nil {
		return ReadResult{Next: offset}, err
	}
	defer conn.Close()

	waited := errors.New("the wait is over")
	ctx, cancel := context.WithTimeoutCause(ctx, wait, waited)
	defer cancel()
	seen := progress{offset: offset}
	result, err := receiveOutput(ctx, conn, Command{Stdout: stdout, Stderr: stderr}, nil, &seen)
	read := ReadResult{Next: seen.offset, Skipped: seen.skipped}
	if err == nil {
		read.Result = &result
	} else if errors.Is(err, waited) {
		err = nil
	}
	return read, err
}
