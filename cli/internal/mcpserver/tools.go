package mcpserver

import (
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (s *server) addTools(protocol *mcp.Server) {
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	add(s, protocol, &mcp.Tool{
		Name: "run_command",
		Description: fmt.Sprintf("Run a shell command in the sandbox, once, and return its exit code and output. Long output keeps its start and end. "+
			"If it is still running after %s, you get its output so far and an id for read_process. For a server, use start_process.", s.MaxWait),
	}, (*call).runCommand)
	add(s, protocol, &mcp.Tool{
		Name:        "start_process",
		Description: "Start a shell command in the background, with no time limit, and return its id and first output. For servers and long jobs.",
	}, (*call).startProcess)
	add(s, protocol, &mcp.Tool{
		Name:        "read_process",
		Description: "Wait for a process to end, and return the output that you have not seen yet, with its exit code if it has ended.",
		Annotations: readOnly,
	}, (*call).readProcess)
	add(s, protocol, &mcp.Tool{Name: "stop_process", Description: "End a process and its children, and return its last output."}, (*call).stopProcess)
	add(s, protocol, &mcp.Tool{
		Name: "list_processes", Description: "List the processes that have an id, with their states and commands.", Annotations: readOnly,
	}, (*call).listProcesses)
	add(s, protocol, &mcp.Tool{
		Name:        "read_file",
		Description: "Read up to 32 KiB of a file, or look at a PNG, JPEG, GIF or WebP image. Anything else that is not UTF-8 comes as base64.",
		Annotations: readOnly,
	}, (*call).readFile)
	add(s, protocol, &mcp.Tool{Name: "write_file", Description: "Create or replace a file, and make its parent folders."}, (*call).writeFile)
	add(s, protocol, &mcp.Tool{
		Name: "edit_file", Description: "Replace an exact piece of text in a file. It must occur once, unless you set replace_all.",
	}, (*call).editFile)
	add(s, protocol, &mcp.Tool{Name: "list_files", Description: "List a folder, with each file's size in bytes.", Annotations: readOnly}, (*call).listFiles)
}
