package e2b

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestRulesNameSecretsAndNeverHoldAValue(t *testing.T) {
	header := func(host, name, value string) string {
		return fmt.Sprintf(`{%q: [{"transform": {"headers": {%q: %q}}}]}`, host, name, value)
	}
	read := func(rules string) (string, error) {
		var field any
		if err := json.Unmarshal([]byte(rules), &field); err != nil {
			t.Fatal(err)
		}
		request, err := egressOf(map[string]any{"rules": field}, true)
		return fmt.Sprint(request.Secrets, request.Headers), err
	}
	for rules, want := range map[string]string{
		header("API.test", "authorization", "Bearer ${e2b.secrets.llm}"): "[llm] [{api.test Authorization Bearer llm}]",
		header("*.api.test", "X-Api-Key", " ${e2b.secrets.llm} "):        "[llm] [{*.api.test X-Api-Key  llm}]",
		`{"api.test": []}`: "[] []",
		`null`:             "[] []",
	} {
		if got, err := read(rules); got != want || err != nil {
			t.Errorf("%s: got %s, %v", rules, got, err)
		}
	}
	for rules, want := range map[string]string{
		header("api.test", "Authorization", "Bearer sk-real"):                    "paddock secret create",
		header("api.test", "Authorization", "key=sk-real,${e2b.secrets.llm}"):    "alone or after a word",
		header("api.test", "Authorization", "${e2b.identity.tokens.sk-real}"):    "must be ${e2b.secrets.NAME}",
		header("api.test", "Authorization", "${e2b.secrets.LLM_KEY}"):            "lower-case",
		header("api.test", "Bad Name", "${e2b.secrets.llm}"):                     "only letters",
		header("198.51.100.1", "Authorization", "${e2b.secrets.llm}"):            "must be a name",
		`{"api.test": [{"match": {"path": "/sk-real"}, "transform": {}}]}`:       "must have the form",
		`{"api.test": {"transform": {"headers": {"Authorization": "sk-real"}}}}`: "must have the form",
	} {
		_, err := read(rules)
		if err == nil || ErrorOf(err).Code != http.StatusBadRequest || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-real") {
			t.Errorf("%s: got %v, want a 400 with %q", rules, err, want)
		}
	}
}
