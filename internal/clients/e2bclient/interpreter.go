package e2bclient

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// RunCode runs a cell of Python to its end, and returns the text of its last result.
func (c Client) RunCode(ctx context.Context, sandbox Sandbox, code string) (text string, err error) {
	header := sandbox.header("application/json")
	header.Set("E2b-Sandbox-Port", "49999")
	body, _ := json.Marshal(map[string]string{"code": code}) // Strings cannot fail to encode.
	reply, err := c.send(ctx, http.MethodPost, "/execute", header, body)
	if err != nil {
		return "", err
	}
	defer reply.Close()
	for events := json.NewDecoder(io.LimitReader(reply, maxAnswer)); ; {
		var event struct{ Type, Text, Name, Value string }
		if err := events.Decode(&event); err != nil {
			return "", fmt.Errorf("read the cell's output: %w", err)
		}
		switch event.Type {
		case "result":
			text = event.Text
		case "error":
			return "", fmt.Errorf("the cell failed with %s: %s", event.Name, event.Value)
		case "end_of_execution":
			// A connection is used again only if its answer has been read to the end.
			_, err := io.Copy(io.Discard, io.LimitReader(reply, maxAnswer))
			return text, err
		}
	}
}
