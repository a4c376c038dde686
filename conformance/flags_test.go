package conformance

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

func TestBadArgumentsNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"--profile core,kore":    `no profile "kore"`,
		"--run (":                "--run",
		"--run nothing-has-this": "--list",
		"--run claim-whole-pool": "no case of the chosen profiles",
		"--parallel 0":           "from 1 to 64",
		"--scale-size -1":        "--scale-size",
		"--image ruby=ruby:3":    "python=REFERENCE",
		"--registry https://r":   "is a URL",
		"--starts 0":             "--starts",
		"--outside-host a.b:80":  "no scheme or port",
		"--outside-host 1.2.3.4": "host name",
		"--outside-nested a.b.c": "4 labels",
		"core":                   "--profile",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestLabFlagsParse(t *testing.T) {
	line, err := os.ReadFile("../hack/lab-conformance-flags")
	if err == nil {
		_, err = parse(strings.Fields(string(line)), io.Discard)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestImageOverridesRegistry(t *testing.T) {
	got, err := chooseImages("r.example:5000/mirror/", []string{"python=python:3.13"})
	want := suite.Images{Python: "python:3.13", Busybox: "r.example:5000/mirror/busybox:1.36", Pause: "r.example:5000/mirror/pause:3.10"}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestCasesAreCompleteAndUnique(t *testing.T) {
	seen := map[string]bool{}
	for _, profile := range profiles {
		for _, c := range profile.Cases {
			if seen[c.Name] || !regexp.MustCompile(`^[a-z0-9-]+$`).MatchString(c.Name) || c.Behaviour == "" || c.Fix == "" || c.Run == nil {
				t.Errorf("%s/%s needs a unique lower-case name, a Behaviour, a Fix and a Run", profile.Name, c.Name)
			}
			seen[c.Name] = true
		}
	}
}

func TestManualMatchesFlags(t *testing.T) {
	manual, err := os.ReadFile("../docs/conformance.md")
	if err != nil {
		t.Fatal(err)
	}
	var help strings.Builder
	_, _ = parse([]string{"--help"}, &help)
	flags := regexp.MustCompile(`(?m)^  (-[a-z-]+)`).FindAllStringSubmatch(help.String(), -1)
	examples := regexp.MustCompile(`(?m)^bin/conformance (.*)`).FindAllStringSubmatch(string(manual), -1)
	if len(flags) == 0 || len(examples) == 0 {
		t.Fatalf("found %d flags and %d examples", len(flags), len(examples))
	}
	for _, flag := range flags {
		if !strings.Contains(string(manual), "`-"+flag[1]) {
			t.Errorf("the manual lacks -%s", flag[1])
		}
	}
	for _, example := range examples {
		if _, err := parse(strings.Fields(example[1]), io.Discard); err != nil {
			t.Errorf("%s: %v", example[0], err)
		}
	}
}
