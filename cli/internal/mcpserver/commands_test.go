package mcpserver

import (
	"strings"
	"testing"
)

func TestAFullTableForgetsOnlyCommandsThatHaveEnded(t *testing.T) {
	var table commandTable
	add := func() error { return table.add(&command{done: make(chan struct{})}) }
	for range maxCommands {
		if err := add(); err != nil {
			t.Fatal(err)
		}
	}
	if err := add(); err == nil || !strings.Contains(err.Error(), "stop_process") {
		t.Fatalf("past the limit: %v", err)
	}
	close(table.list[4].done)
	if err := add(); err != nil {
		t.Fatal(err)
	}
	for id, kept := range map[string]bool{"run-1": true, "run-5": false, "run-65": true} {
		if _, err := table.find(id); (err == nil) != kept {
			t.Errorf("%s: %v", id, err)
		}
	}
}
