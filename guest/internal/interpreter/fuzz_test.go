package interpreter

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func FuzzParseCell(f *testing.F) {
	for _, seed := range []string{
		`{"code": "1", "context_id": null, "language": null, "env_vars": null}`, `{"code": "", "env_vars": {"A": "\u0000"}}`,
		`{"code": "", "context_id": "a", "language": "b"}`, `null`, `[`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		cell, err := parseCell(strings.NewReader(body))
		if err != nil && statusOf(err) >= 500 {
			t.Errorf("a caller's mistake is taken for the guest's: %v", err)
		}
		if guestwire.CheckVariables(cell.Variables) != nil || cell.ContextID != "" && cell.Language != "" {
			t.Errorf("accepted %+v", cell)
		}
	})
}
