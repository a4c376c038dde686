package legacy

import (
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	defaultTimeout = 300 * time.Second
	// codeNotStarted is what agent-sandbox's runtime reports for any launch failure.
	codeNotStarted = 1
)

type executeRequest struct {
	Command        *string  `json:"command"`
	TimeoutSeconds *float64 `json:"timeout_seconds"`
}

type executeResponse struct {
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	ExitCode  int    `json:"exit_code"`
	TimedOut  bool   `json:"timed_out"`
	Truncated bool   `json:"truncated,omitempty"`
}

// execute runs a command line and answers when it has ended.
func (h Handler) execute(w http.ResponseWriter, r *http.Request) {
	slot, err := h.Commands.Reserve()
	if err != nil {
		reply.Refuse(w, http.StatusTooManyRequests, "%v", err)
		return
	}
	defer slot.Release()
	// Read the body to its end, because only then does net/http detect a disconnect.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, guestwire.MaxFrame))
	if err != nil {
		reply.Refuse(w, http.StatusRequestEntityTooLarge,
			"cannot read the request (limit %d bytes; upload long scripts as files): %v", guestwire.MaxFrame, err)
		return
	}
	var request executeRequest
	if err := json.Unmarshal(body, &request); err != nil || request.Command == nil {
		reply.Refuse(w, http.StatusBadRequest, `send JSON such as {"command": "ls", "timeout_seconds": 10}`)
		return
	}
	timeout := defaultTimeout
	if seconds := request.TimeoutSeconds; seconds != nil {
		if *seconds <= 0 {
			reply.Refuse(w, http.StatusBadRequest, "timeout_seconds must be above 0")
			return
		}
		timeout = max(time.Duration(min(*seconds, commands.LongestTimeout.Seconds())*float64(time.Second)), 1)
	}

	args, err := commandArgs(process.Shell(), *request.Command)
	if err != nil {
		reply.JSON(w, http.StatusOK, executeResponse{Stderr: err.Error(), ExitCode: codeNotStarted})
		return
	}
	var stdout, stderr cappedText
	spec := commands.Spec{Args: args, Timeout: timeout, Caller: reply.Caller(r.Header)}
	exit := slot.Start(r.Context(), spec, &stdout, &stderr).Wait()
	response := executeResponse{
		Stdout: stdout.String(), Stderr: stderr.String(),
		ExitCode: exit.Code, TimedOut: exit.TimedOut, Truncated: stdout.cut || stderr.cut,
	}
	if exit.Error != "" {
		response.Stderr, response.ExitCode = exit.Error, codeNotStarted
	}
	if exit.TimedOut {
		response.Stderr += "\n[killed after the time limit of " + timeout.String() + "]\n"
	}
	// agent-sandbox's response has no field for why a command was killed, so add the message to stderr.
	if exit.Message != "" {
		response.Stderr += "\n[" + exit.Message + "]\n"
	}
	reply.JSON(w, http.StatusOK, response)
}

func commandArgs(shell, line string) ([]string, error) {
	if shell == "" {
		return splitWords(line)
	}
	return []string{shell, "-c", line}, nil
}
