package chart_test

import (
	"strings"
	"testing"
)

func TestStarterReplacesPathOnlyInAnImageThatItKnows(t *testing.T) {
	for image, want := range map[string]string{
		"docker.io/library/python:3.13":            "/home/sandbox/.local/bin:",
		"mirror.example.com:5000/node":             "/home/sandbox/.local/bin:",
		"golang@sha256:" + strings.Repeat("a", 64): "/home/sandbox/go/bin:/usr/local/go/bin:",
		"mirror.example.com/python/conda:python":   "",
		"python-with-conda:1":                      "",
	} {
		got := text(render(t, "tenant", `{name: a, starter: {image: "`+image+`"}}`)["SandboxTemplate agent-a/python-sandbox-template"])
		_, path, set := strings.Cut(got, `"name":"PATH","value":"`)
		if set != (want != "") || !strings.HasPrefix(path, want) || !strings.Contains(got, `"image":"`+image+`"`) {
			t.Errorf("for %s, want a PATH that starts with %q in %s", image, want, got)
		}
	}
}
