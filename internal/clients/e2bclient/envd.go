package e2bclient

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

func (s Sandbox) header(contentType string) http.Header {
	return http.Header{
		"E2b-Sandbox-Id": {s.ID}, "E2b-Sandbox-Port": {"49983"}, "X-Access-Token": {s.Token}, "Content-Type": {contentType},
	}
}

// Write stores a file.
func (c Client) Write(ctx context.Context, sandbox Sandbox, path, content string) error {
	reply, err := c.send(ctx, http.MethodPost, "/files?path="+url.QueryEscape(path), sandbox.header("application/octet-stream"),
		[]byte(content))
	if err != nil {
		return err
	}
	return reply.Close()
}

// event is one message of a command's stream. The stream's last message has no event, and may have an error.
type event struct {
	Event *struct {
		Data struct{ Stdout, Stderr []byte }
		End  *struct{ ExitCode int }
	}
	Error *struct{ Message string }
}

// Run runs a program, copies both of its outputs as they come, and returns its exit code.
func (c Client) Run(
	ctx context.Context, sandbox Sandbox, output io.Writer, program string, args ...string,
) (exitCode int, err error) {
	// Strings always encode.
	message, _ := json.Marshal(map[string]any{"process": map[string]any{"cmd": program, "args": args}, "stdin": false})
	// The Connect protocol puts a byte of flags and a length before each message.
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	stream, err := c.send(ctx, http.MethodPost, "/process.Process/Start", sandbox.header("application/connect+json"), framed)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	for {
		switch e, err := readEvent(stream); {
		case err != nil:
			return 0, fmt.Errorf("read the output of %s: %w", program, err)
		case e.Event == nil:
			return 0, fmt.Errorf("%s has no exit code: %+v", program, e.Error)
		case e.Event.End != nil:
			// The connection can be used again only once the stream has been read to its end.
			_, err := io.Copy(io.Discard, io.LimitReader(stream, maxAnswer))
			return e.Event.End.ExitCode, err
		case len(e.Event.Data.Stdout)+len(e.Event.Data.Stderr) > 0:
			if _, err := output.Write(append(e.Event.Data.Stdout, e.Event.Data.Stderr...)); err != nil {
				return 0, err
			}
		}
	}
}

func readEvent(stream io.Reader) (e event, err error) {
	var head [5]byte
	if _, err := io.ReadFull(stream, head[:]); err != nil {
		return e, err
	}
	message, err := io.ReadAll(io.LimitReader(stream, min(int64(binary.BigEndian.Uint32(head[1:])), maxAnswer)))
	if err == nil {
		err = json.Unmarshal(message, &e)
	}
	return e, err
}
