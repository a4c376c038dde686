// Package mask hides secrets in what a server sends back.
//
// A secret is overwritten with as many stars as it has bytes, so lengths and framing stay valid. A stream never holds
// bytes back because they look like the start of a secret, since a sandbox could learn the secret from the timing.
package mask

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
)

const star = '*'

// Mask hides a fixed set of texts. It is immutable. The zero Mask hides nothing.
type Mask struct {
	patterns []pattern
	longest  int
	// inPattern marks the bytes that a pattern may consist of: those of most tokens, and any others that one has.
	inPattern [256]bool
}

// pattern hides up to length bytes wherever start is found.
type pattern struct {
	start  []byte
	length int
}

// New returns a Mask for spellings that are not empty.
func New(spellings ...Spelling) *Mask {
	m := &Mask{}
	for _, b := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.~+/=%") {
		m.inPattern[b] = true
	}
	lengths := map[string]int{}
	for _, spelling := range spellings {
		start := spelling.text[:spelling.knownBy]
		lengths[start] = max(lengths[start], len(spelling.text))
		for _, b := range []byte(spelling.text) {
			m.inPattern[b] = true
		}
	}
	for start, length := range lengths {
		m.patterns, m.longest = append(m.patterns, pattern{[]byte(start), length}), max(m.longest, length)
	}
	return m
}

// Empty reports whether there is nothing to hide.
func (m *Mask) Empty() bool { return len(m.patterns) == 0 }

// span is the place of one match.
type span struct{ start, end int }

func (m *Mask) find(data []byte) (spans []span) {
	for _, pattern := range m.patterns {
		for from := 0; ; from++ {
			at := bytes.Index(data[from:], pattern.start)
			if at < 0 {
				break
			}
			from += at
			// What follows the start is hidden without being compared. Otherwise a sandbox could have guesses
			// repeated to it, and learn the rest byte by byte from where the stars end.
			end := from + len(pattern.start)
			for end < min(from+pattern.length, len(data)) && m.inPattern[data[end]] {
				end++
			}
			spans = append(spans, span{from, end})
		}
	}
	return spans
}

func cover(data []byte, spans []span) {
	for _, s := range spans {
		for i := s.start; i < min(s.end, len(data)); i++ {
			data[i] = star
		}
	}
}

// Text returns a whole text with its secrets hidden.
func (m *Mask) Text(text string) string {
	data := []byte(text)
	cover(data, m.find(data))
	return string(data)
}

// Header hides the secrets in a header's values. It drops a field whose name contains a secret in any letter case,
// since header names do not keep their case.
func (m *Mask) Header(header http.Header) {
	for name, values := range header {
		for i := range values {
			values[i] = m.Text(values[i])
		}
		if slices.ContainsFunc(m.patterns, func(p pattern) bool {
			return len(p.start) <= len(name) && strings.Contains(strings.ToLower(name), string(bytes.ToLower(p.start)))
		}) {
			delete(header, name)
		}
	}
}
