package server

import (
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

const (
	defaultTimeout = 300 * time.Second
	// longestTimeout keeps a caller's figure from overflowing a time.Duration.
	longestTimeout = 365 * 24 * time.Hour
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
func (s *server) execute(w http.ResponseWriter, r *http.Request) {
	// net/http notices a caller leave only once the body has been read to its end.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, guestwire.MaxFrame))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, "cannot read the request (limit %d bytes; upload long scripts as files): %v", guestwire.MaxFrame, err)
		return
	}
	var request executeRequest
	if err := json.Unmarshal(body, &request); err != nil || request.Command == nil {
		refuse(w, http.StatusBadRequest, `send JSON such as {"command": "ls", "timeout_seconds": 10}`)
		return
	}
	timeout := defaultTimeout
	if seconds := request.TimeoutSeconds; seconds != nil {
		if *seconds <= 0 {
			refuse(w, http.StatusBadRequest, "timeout_seconds must be above 0")
			return
		}
		timeout = max(time.Duration(min(*seconds, longestTimeout.Seconds())*float64(time.Second)), 1)
	}

	args, err := commandArgs(process.Shell(), *request.Command)
	if err != nil {
		reply(w, http.StatusOK, executeResponse{Stderr: err.Error(), ExitCode: codeNotStarted})
		return
	}
	var stdout, stderr cappedText
	entry := s.journal.Begin("", callerOf(r), args)
	exit := s.processes.Run(r.Context(), process.Command{Args: args, Dir: s.files.Dir(), Timeout: timeout, Stdout: &stdout, Stderr: &stderr})
	entry.End(exit)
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
	// agent-sandbox's clients know no field for it.
	if exit.Message != "" {
		response.Stderr += "\n[" + exit.Message + "]\n"
	}
	reply(w, http.StatusOK, response)
}

func commandArgs(shell, line string) ([]string, error) {
	if shell == "" {
		return splitWords(line)
	}
	return []string{shell, "-c", line}, nil
}
