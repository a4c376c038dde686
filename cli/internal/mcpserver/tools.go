package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/client"
)

const defaultSeconds, maxSeconds = 120, 3600

// patience is for a wake and a transfer. A sandbox that hangs must not hang the agent.
const patience = 3 * time.Minute

func (s *server) addTools(protocol *mcp.Server) {
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	add(s, protocol, &mcp.Tool{
		Name: "run_command",
		Description: "Run a shell command in the sandbox, once, and return its exit code and output. Long output keeps its start and end. " +
			"To leave a server running, end the command with `>log 2>&1 &`.",
	}, runCommand)
	add(s, protocol, &mcp.Tool{Name: "read_file", Description: "Read up to 32 KiB of a file. What is not UTF-8 comes as base64.", Annotations: readOnly}, readFile)
	add(s, protocol, &mcp.Tool{Name: "write_file", Description: "Create or replace a file, and make its parent folders."}, writeFile)
	add(s, protocol, &mcp.Tool{Name: "list_files", Description: "List a folder, with each file's size in bytes.", Annotations: readOnly}, listFiles)
}

type runInput struct {
	Command string `json:"command" jsonschema:"a command line for sh"`
	Folder  string `json:"folder,omitempty" jsonschema:"where to run it; the work folder by default"`
	Stdin   string `json:"stdin,omitempty" jsonschema:"the command's input"`
	Seconds int    `json:"timeout_seconds,omitempty" jsonschema:"when to kill it; 120 by default, and 3600 at most"`
}

func runCommand(ctx context.Context, sandbox *client.Sandbox, in runInput) (string, error) {
	if in.Seconds < 0 || in.Seconds > maxSeconds {
		return "", fmt.Errorf("timeout_seconds must be from 1 to %d; run longer work in the background", maxSeconds)
	}
	var stdout, stderr ends
	timeout := time.Duration(cmp.Or(in.Seconds, defaultSeconds)) * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout+patience)
	defer cancel()
	result, err := sandbox.Exec(ctx, client.Command{
		Args: []string{"sh", "-c", in.Command}, Dir: in.Folder, Timeout: timeout, Stdin: strings.NewReader(in.Stdin), Stdout: &stdout, Stderr: &stderr,
	})
	text := fmt.Sprintf("exit code %d", result.ExitCode)
	if err != nil {
		text = ""
	} else if result.TimedOut {
		text += fmt.Sprintf(": killed after %s", timeout)
	}
	if result.Reason != "" {
		text += fmt.Sprintf("\n\n%.1000s\nThe sandbox is still running, and has its files.", result.Message)
	}
	if stdout.total > 0 {
		text += "\n\nstdout:\n" + stdout.String()
	}
	if stderr.total > 0 {
		text += "\n\nstderr:\n" + stderr.String()
	}
	return text, err
}

type readInput struct {
	Path   string `json:"path" jsonschema:"the file"`
	Offset int64  `json:"offset,omitempty" jsonschema:"the byte to start at"`
}

func readFile(ctx context.Context, sandbox *client.Sandbox, in readInput) (string, error) {
	if in.Offset < 0 {
		return "", errors.New("offset must not be negative")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	page := window{skip: in.Offset}
	err := sandbox.Download(ctx, in.Path, &page)
	more := errors.Is(err, errWindowFull)
	if err != nil && !more {
		return "", err
	}
	content := page.bytes
	// A page of text ends with a whole character.
	for cut := 1; more && cut < utf8.UTFMax && !utf8.Valid(content); cut++ {
		if shorter := page.bytes[:len(page.bytes)-cut]; utf8.Valid(shorter) {
			content = shorter
		}
	}
	text := string(content)
	if !utf8.Valid(content) || bytes.Contains(content, []byte{0}) {
		text = "[base64]\n" + base64.StdEncoding.EncodeToString(content)
	}
	if more {
		text += fmt.Sprintf("\n[there is more: read again with offset %d]", in.Offset+int64(len(content)))
	}
	return cmp.Or(text, "[empty]"), nil
}

type writeInput struct {
	Path    string `json:"path" jsonschema:"the file"`
	Content string `json:"content" jsonschema:"all of its content"`
	Base64  bool   `json:"base64,omitempty" jsonschema:"whether the content is base64"`
}

func writeFile(ctx context.Context, sandbox *client.Sandbox, in writeInput) (_ string, err error) {
	content := []byte(in.Content)
	if in.Base64 {
		if content, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return "", fmt.Errorf("the content is not base64: %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := sandbox.Upload(ctx, in.Path, bytes.NewReader(content)); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d bytes.", len(content)), nil
}

type listInput struct {
	Path string `json:"path,omitempty" jsonschema:"the folder; the work folder by default"`
}

func listFiles(ctx context.Context, sandbox *client.Sandbox, in listInput) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	entries, err := sandbox.ReadDir(ctx, in.Path)
	if err != nil {
		return "", err
	}
	var listing ends
	for _, entry := range entries {
		if entry.IsDir {
			fmt.Fprintf(&listing, "%q/\n", entry.Name)
		} else {
			fmt.Fprintf(&listing, "%q %d\n", entry.Name, entry.Size)
		}
	}
	return cmp.Or(listing.String(), "[empty]"), nil
}
