package mcpserver

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"github.com/paddock-sandbox/paddock/client"
)

// maxLine bounds the line of output in a progress notification.
const maxLine = 200

// output holds what a command has written since the model last read it. The command may write while a call reads.
type output struct {
	mu             sync.Mutex
	stdout, stderr ends
	latest         []byte
}

func (o *output) writers() (stdout, stderr io.Writer) {
	return stream{o, &o.stdout}, stream{o, &o.stderr}
}

type stream struct {
	output *output
	kept   *ends
}

func (s stream) Write(p []byte) (int, error) {
	o := s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if text := bytes.TrimSpace(p); len(text) > 0 {
		line := text[bytes.LastIndexAny(text, "\r\n")+1:]
		o.latest = append(o.latest[:0], line[:min(len(line), maxLine)]...)
	}
	return s.kept.Write(p)
}

// latestLine returns the last line written. It drops control characters, because a client may print it to a terminal.
func (o *output) latestLine() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, string(o.latest))
}

// take returns the buffered stdout and stderr as paragraphs to follow a status line, and empties the buffers.
func (o *output) take() (text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stdout.total > 0 {
		text += "\n\nstdout:\n" + o.stdout.String()
	}
	if o.stderr.total > 0 {
		text += "\n\nstderr:\n" + o.stderr.String()
	}
	o.stdout, o.stderr = ends{}, ends{}
	return text
}

// describeExit says how a command ended.
func describeExit(result client.Result) string {
	text := fmt.Sprintf("exit code %d", result.ExitCode)
	if result.Reason != "" {
		text += fmt.Sprintf("\n\n%.1000s\nThe sandbox is still running, and has its files.", result.Message)
	}
	return text
}
