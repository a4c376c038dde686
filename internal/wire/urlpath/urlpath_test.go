package urlpath

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

func matches(rule, escaped string) bool {
	want, _ := Segments(rule)
	got, ok := Segments(escaped)
	return ok && Under(want, got)
}

func TestRulesGoByWholeSegments(t *testing.T) {
	for escaped, want := range map[string]bool{
		"/org/repo": true, "/org/repo/": true, "/org/repo/a.b/.c": true, "/org/%72epo/x": true, "/org/repo/@scope%2fname": true,
		"/org/repo/100%25": true, "/org/repo/a...b": true,
		"/org/repo2": false, "/org": false, "/ORG/repo": false, "/org%2frepo": false, "//org/repo": false, "org/repo": false, "*": false,
		"/org/repo/../other": false, "/org/repo/%2e%2E/other": false, "/org/repo/.%2e/other": false, "/org/repo/./x": false,
		"/org/repo/..%2fother": false, "/org/repo/x%5c..%5c..%5cother": false, "/org/repo/%252e%252e/other": false,
		"/org/repo/..;a/other": false, "/org/repo/..%20/other": false, "/org/repo/%c0%ae%c0%ae/other": false,
		"/org/repo/..%00/other": false, "/org/repo/%zz": false, "/org/repo/%EF%BC%8E%EF%BC%8E/other": false,
	} {
		if got := matches("/org/repo", escaped); got != want {
			t.Errorf("%s: got %v", escaped, got)
		}
	}
	for escaped, want := range map[string]bool{"/a/x/b": true, "/a/b": false, "/a/x/y/b": false, "/a/x%2fy/b": false} {
		if got := matches("/a/*/b", escaped); got != want {
			t.Errorf("%s with a star: got %v", escaped, got)
		}
	}
	if !matches("/", "/") || Check("/a/*.git") || Check("/a/..") || !Check("/a/*/") {
		t.Error("the root, or the check of rules, is wrong")
	}
}

func FuzzAMatchStaysBelowTheRuleForALenientServer(f *testing.F) {
	f.Add("/org/repo/a%2fb")
	f.Add("/org/repo/%252e%252e%5c")
	f.Fuzz(func(t *testing.T, escaped string) {
		if !matches("/org/repo", escaped) {
			return
		}
		seen := escaped
		for range 2 {
			if decoded, err := url.PathUnescape(seen); err == nil {
				seen = decoded
			}
			if cleaned := path.Clean(strings.ReplaceAll(seen, `\`, "/")); !strings.HasPrefix(cleaned+"/", "/org/repo/") {
				t.Errorf("%q matches, and can mean %q", escaped, cleaned)
			}
		}
	})
}
