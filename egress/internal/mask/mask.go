// Package mask hides secrets in what a server sends back.
//
// A secret is overwritten with as many stars as it has bytes, so lengths and framing stay true. When a stream passes
// bytes on never depends on whether they begin like a secret, because a sandbox could learn one from the timing.
package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const star = '*'

// longWord is too long to be guessed, or to be in an answer by chance.
var longWord = regexp.MustCompile(`[-\w.]{16,}`)

// Mask knows some texts to hide. It never changes. The zero Mask hides nothing.
type Mask struct {
	patterns [][]byte
	longest  int
	// inPattern marks the bytes that a pattern may consist of: those of most tokens, and any others that one has.
	inPattern [256]bool
}

// Spellings returns the forms in which servers usually repeat a value: as it is, escaped for a URL or JSON, and inside base64.
func Spellings(value string) []string {
	quoted, _ := json.Marshal(value) // A string always encodes.
	inJSON := string(quoted[1 : len(quoted)-1])
	spellings := []string{
		value, url.QueryEscape(value), url.PathEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
		strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value),
	}
	// Punctuation has too many escapes to list, so the long words between it are hidden by themselves.
	spellings = append(spellings, longWord.FindAllString(value, -1)...)
	// Base64 spells a value in three ways, by where it starts. The digits at either end depend on its neighbours.
	for offset := range 3 {
		padded := append(make([]byte, offset), value...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			spellings = append(spellings, encoding.EncodeToString(padded)[(8*offset+5)/6:8*len(padded)/6])
		}
	}
	slices.Sort(spellings)
	return slices.Compact(spellings)
}

// New returns a Mask for texts that are not empty.
func New(texts ...string) *Mask {
	m := &Mask{}
	for _, b := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.~+/=%") {
		m.inPattern[b] = true
	}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		m.patterns, m.longest = append(m.patterns, []byte(text)), max(m.longest, len(text))
		for i := range len(text) {
			m.inPattern[text[i]] = true
		}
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
			at := bytes.Index(data[from:], pattern)
			if at < 0 {
				break
			}
			from += at
			spans = append(spans, span{from, from + len(pattern)})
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

// Header hides the secrets in a header's values. A field whose name has one is dropped, since names change their case.
func (m *Mask) Header(header http.Header) {
	for name, values := range header {
		for i := range values {
			values[i] = m.Text(values[i])
		}
		if slices.ContainsFunc(m.patterns, func(p []byte) bool {
			return len(p) <= len(name) && strings.Contains(strings.ToLower(name), string(bytes.ToLower(p)))
		}) {
			delete(header, name)
		}
	}
}
