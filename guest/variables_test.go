package guest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func putVariables(g *guesttest.Guest, text string) (int, string) {
	return call(http.MethodPut, g.URL+guestwire.VariablesPath, "application/json", strings.NewReader(text))
}

func TestVariablesReachEveryDialectAndOutliveTheGuest(t *testing.T) {
	state := t.TempDir()
	t.Setenv("FROM_IMAGE", "image")
	first := guesttest.Start(t, "--state-dir", state)
	for _, text := range []string{`{"A": "old", "B": "s3cret 'b'\n$A"}`, `{"A": "new", "FROM_IMAGE": "own"}`} {
		if status, body := putVariables(first, text); status != http.StatusOK {
			t.Fatalf("%d %s", status, body)
		}
	}
	const show, want = `printf %s "$A,$B,$FROM_IMAGE"`, "new,s3cret 'b'\n$A,own"
	for _, g := range []*guesttest.Guest{first, guesttest.Start(t, "--state-dir", state)} {
		streamed, _ := runStreamed(t, g, guestwire.Start{Args: []string{"sh", "-c", show}})
		legacy, envd := execute(t, g, show, 0).Stdout, envdCaller{Guest: g, t: t}.run(script(show, "")).stdout
		if streamed != want || legacy != want || envd != want {
			t.Errorf("got %q, %q and %q", streamed, legacy, envd)
		}
		if got, _ := runStreamed(t, g, guestwire.Start{Args: []string{"sh", "-c", "printf $A"}, Env: []string{"A=command"}}); got != "command" {
			t.Errorf("a command's own variable is %q", got)
		}
		if envs := getJSON[map[string]string](t, g.URL+"/envs"); len(envs) != 3 || envs["A"] != "new" {
			t.Errorf("/envs has %q", envs)
		}
		if _, history := get(g.URL + guestwire.HistoryPath); strings.Contains(history, "s3cret") {
			t.Errorf("the history has a value: %s", history)
		}
	}
}

func TestBadVariablesAreRefusedAndChangeNothing(t *testing.T) {
	g := guesttest.Start(t, "--state-dir", t.TempDir())
	long := strings.Repeat("s3cret", 20_000)
	putVariables(g, fmt.Sprintf(`{"KEPT": "1", "X": %q, "Y": %[1]q}`, long))
	many := map[string]string{}
	for i := range guestwire.MaxVariables - 2 {
		many[fmt.Sprint("V", i)] = ""
	}
	for text, words := range map[string]string{
		`{"KEPT": "2", "": "s3cret"}`:           "cannot name a variable",
		`{"KEPT": "2", "A\n": "s3cret"}`:        "cannot name a variable",
		`{"KEPT": "2", "A=s3cret": ""}`:         "equals sign",
		`{"KEPT": "2", "A": "s3cret\u0000"}`:    "no NUL",
		`{"KEPT": 2}`:                           "JSON object of strings",
		`{"KEPT": "2"} s3cret`:                  "JSON object of strings",
		`{"KEPT": "2", "Z": "` + long + `"}`:    "can take 262144 bytes",
		`{"X": "` + long + long[:11_070] + `"}`: "Linux allows 131071",
		string(must(json.Marshal(many))):        "can have 1024 variables",
	} {
		if status, body := putVariables(g, text); status != http.StatusBadRequest || !strings.Contains(body, words) || strings.Contains(body, "s3cret") {
			t.Errorf("%.50s: got %d %.300s", text, status, body)
		}
	}
	putVariables(g, `{"X": "`+long+long[:11_069]+`"}`)
	if got := execute(t, g, `echo $KEPT ${#X}`, 0); got.Stdout != "1 131069\n" {
		t.Errorf("got %+v", got)
	}
}

func TestVariablesThatCannotBeKeptAreRefused(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	check(t, os.Mkdir(state, 0o755))
	check(t, syscall.Mkfifo(filepath.Join(state, "variables.json"), 0o600)) // It must not stop the guest from starting.
	broken := guesttest.Start(t, "--state-dir", state)
	execute(t, broken, "rm -r "+state, 0)
	for g, words := range map[*guesttest.Guest]string{guesttest.Start(t): "global.sleep.files=true", broken: "cannot keep the variables"} {
		if status, body := putVariables(g, `{"A": "1"}`); status == http.StatusOK || !strings.Contains(body, words) || execute(t, g, "echo $A", 0).Stdout != "\n" {
			t.Errorf("got %d %s", status, body)
		}
	}
}
