package cli_test

import (
	"encoding/base64"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/internal/testenv"
)

type arguments = map[string]any

func TestMCPToolsAreBoundedAndLeavingReleases(t *testing.T) {
	stand := start(t)
	server := shell(t, stand, "exec paddock mcp --pool p")
	input, output := must(server.StdinPipe()), must(server.StdoutPipe())
	check(t, server.Start())
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: output, Writer: input}, nil))
	if tools := must(session.ListTools(t.Context(), nil)).Tools; len(tools) != 4 || len(stand.Claims(t)) != 0 {
		t.Fatalf("got %d tools, and claims before any call: %v", len(tools), stand.Claims(t))
	}
	long := "a" + strings.Repeat("é", 20_000)
	for _, c := range []struct {
		tool   string
		input  arguments
		want   string
		failed bool
	}{
		{"write_file", arguments{"path": "d/long", "content": long}, "40001 bytes", false},
		{"write_file", arguments{"path": "d/binary", "content": "AP8=", "base64": true}, "2 bytes", false},
		{"list_files", arguments{"path": "d"}, "\"binary\" 2\n\"long\" 40001", false},
		{"read_file", arguments{"path": "d/long"}, "éé\n[there is more: read again with offset 32767]", false},
		{"read_file", arguments{"path": "d/long", "offset": 32767}, long[32767:], false},
		{"read_file", arguments{"path": "d/binary"}, base64.StdEncoding.EncodeToString([]byte{0, 255}), false},
		{"read_file", arguments{"path": "missing"}, "no such file", true},
		{"read_file", arguments{"path": "../x"}, "leaves the work folder", true},
		{"run_command", arguments{"command": `cat; printf '\377' >&2; exit 2`, "stdin": "in"}, "exit code 2\n\nstdout:\nin\n\nstderr:\n\uFFFD", false},
		{"run_command", arguments{"command": "head -c 9000000 /dev/zero | tr '\\0' x"}, "x\n[8967232 bytes left out]\nx", false},
		{"run_command", arguments{"command": "sleep 600", "timeout_seconds": 1}, "killed after 1s", false},
		{"run_command", arguments{"command": "true", "timeout_seconds": -1}, "from 1 to 3600", true},
	} {
		result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: c.input}))
		if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, c.want) || result.IsError != c.failed || len(text) > 33<<10 {
			t.Errorf("%s %.80v: got %d bytes, %.200q", c.tool, c.input, len(text), text)
		}
	}

	go session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_command", Arguments: arguments{"command": "touch began; sleep 3000", "timeout_seconds": 3600}}) //nolint:errcheck // It is abandoned.
	testenv.Eventually(t, func() error { _, err := os.Stat(stand.Guest.Root + "/began"); return err })
	if err := errors.Join(input.Close(), server.Wait()); err != nil || len(stand.Claims(t)) != 0 {
		t.Errorf("after the client left: %v, and claims %v", err, stand.Claims(t))
	}
}
