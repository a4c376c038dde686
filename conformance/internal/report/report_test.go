package report

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestProfilePassesOnlyIfAllOfItRan(t *testing.T) {
	pass, fail, skip := Case{Result: Passed}, Case{Result: Failed}, Case{Result: NotRun}
	for name, tc := range map[string]struct {
		cases   []Case
		leftOut int
		want    Result
	}{
		"all passed":  {[]Case{pass, pass}, 0, Passed},
		"one not run": {[]Case{pass, skip}, 0, Partial},
		"filtered":    {[]Case{pass}, 1, Partial},
		"empty":       {nil, 0, Partial},
		"one failed":  {[]Case{pass, skip, fail}, 1, Failed},
	} {
		if got := NewProfile("core", tc.cases, tc.leftOut).Result; got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestSandboxOutputStaysText(t *testing.T) {
	const hostile = "<script>x</script> | ```\n# heading\x1b[2J]]>"
	failed := Case{Name: "a", Result: Failed, Failure: &Failure{Expected: "calm", Seen: hostile, Logs: []string{hostile}}}
	r := &Report{SchemaVersion: SchemaVersion, Profiles: []Profile{NewProfile("core", []Case{failed, {Name: "b", Result: NotRun, Reason: hostile}}, 0)}}
	dir := t.TempDir()
	if err := r.Write(dir); err != nil {
		t.Fatal(err)
	}
	read := func(extension string) string {
		content, err := os.ReadFile(filepath.Join(dir, "conformance."+extension))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}

	var decoded Report
	if err := json.Unmarshal([]byte(read("json")), &decoded); err != nil || decoded.Profiles[0].Cases[0].Failure.Seen != hostile {
		t.Errorf("JSON: %v in %s", err, read("json"))
	}
	var junit junitSuites
	if err := xml.Unmarshal([]byte(read("xml")), &junit); err != nil || junit.Suites[0].Cases[0].Failure == nil || junit.Suites[0].Cases[1].Skipped == nil {
		t.Errorf("JUnit: %v in %s", err, read("xml"))
	}
	if page := read("html"); strings.Contains(page, "<script>") || !strings.Contains(page, "&lt;script&gt;") {
		t.Errorf("HTML: %s", page)
	}
	for line := range strings.Lines(read("md")) {
		if !strings.HasPrefix(line, "    ") && (strings.Contains(line, "<script>") || strings.HasPrefix(line, "# heading")) {
			t.Errorf("Markdown: %s", line)
		}
	}
	var terminal strings.Builder
	NewProgress(&terminal).Finish("core", failed)
	if text := terminal.String(); strings.Contains(text, "\x1b") || !strings.Contains(text, "calm") {
		t.Errorf("terminal: %q", text)
	}
}

func TestSummarySaysWhyEachCaseFailed(t *testing.T) {
	failed := Case{Name: "a", Result: Failed, Failure: &Failure{Expected: "a file", Seen: "no file\x1b[2J"}}
	var terminal strings.Builder
	NewProgress(&terminal).Summary(&Report{Profiles: []Profile{NewProfile("core", []Case{failed}, 0)}})
	if text := terminal.String(); !strings.Contains(text, "no file") || strings.Contains(text, "\x1b") {
		t.Errorf("summary: %q", text)
	}
}
