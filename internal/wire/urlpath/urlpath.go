// Package urlpath matches the paths of HTTP requests against the path rules of a policy.
//
// Servers differ in how they normalise a path. So a path that some server might resolve to a different path matches no
// rule.
package urlpath

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// anySegment in a rule stands for one segment.
const anySegment = "*"

// Segments splits a path, as it is sent, and decodes each part. It returns false if the path is ambiguous.
func Segments(escaped string) ([]string, bool) {
	rest, absolute := strings.CutPrefix(escaped, "/")
	if !absolute || strings.Contains(escaped, "//") {
		return nil, false
	}
	var segments []string
	for part := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == '/' }) {
		segment, err := url.PathUnescape(part)
		if err != nil || climbs(segment) {
			return nil, false
		}
		segments = append(segments, segment)
	}
	return segments, true
}

// climbs reports whether a lenient server might treat a decoded segment as ".." or ".".
func climbs(segment string) bool {
	// Some servers percent-decode twice, and some accept an overlong UTF-8 encoding of a dot.
	lower := strings.ToLower(segment)
	twice := slices.ContainsFunc([]string{"%2e", "%2f", "%5c", "%25", "%u0"}, func(escape string) bool { return strings.Contains(lower, escape) })
	if twice || !utf8.ValidString(segment) || strings.ContainsFunc(segment, unicode.IsControl) {
		return true
	}
	for piece := range strings.FieldsFuncSeq(segment, isSeparator) {
		// Java drops what follows a semicolon, and Windows drops trailing spaces.
		if name, _, _ := strings.Cut(piece, ";"); strings.Trim(name, ". \uFF0E\u2024\u2025") == "" {
			return true
		}
	}
	return false
}

func isSeparator(r rune) bool { return r == '/' || r == '\\' || r == '\uFF0F' || r == '\uFF3C' }

// Under reports whether a path equals a rule's path or lies below it. Both come from Segments.
func Under(rule, path []string) bool {
	return len(path) >= len(rule) && slices.EqualFunc(rule, path[:len(rule)], func(want, got string) bool {
		// The wildcard must not match an encoded slash, because some servers would split the segment there.
		return want == got || (want == anySegment && !strings.ContainsFunc(got, isSeparator))
	})
}

// Check reports whether a rule's path is valid. It rejects a star inside a segment, such as "*.json", because that
// looks like a pattern but would be matched literally.
func Check(rule string) bool {
	segments, ok := Segments(rule)
	return ok && !slices.ContainsFunc(segments, func(s string) bool { return s != anySegment && strings.Contains(s, anySegment) })
}
