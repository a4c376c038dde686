package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// unguessable is how many bytes are too many to be guessed, or to be in an answer by chance.
const unguessable = 16

var longWord = regexp.MustCompile(`[-\w.]{16,}`)

// Spelling is one form of a text that must be hidden.
type Spelling struct {
	text string
	// knownBy is the length of the prefix that counts as a match.
	knownBy int
}

// Whole returns a Spelling that matches only in full. Use it for a text of which the sandbox chose a part. With a
// prefix match, the sandbox could shift where the prefix ends, and so guess the secret byte by byte.
func Whole(text string) Spelling { return Spelling{text, len(text)} }

// Spellings returns the forms in which servers usually repeat a value: as it is, escaped for a URL or JSON, and inside base64.
//
// Each form is matched by its first half, because hosts truncate what they echo, and a sandbox can often choose where.
// A shorter prefix would match too much: tokens of one kind begin alike, and ordinary text must pass unchanged.
func Spellings(value string) []Spelling {
	quoted, _ := json.Marshal(value) // A string always encodes.
	inJSON := string(quoted[1 : len(quoted)-1])
	texts := []string{
		value, url.QueryEscape(value), url.PathEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
		strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value),
	}
	// Punctuation has too many escapes to list, so the long words between it are hidden by themselves.
	texts = append(texts, longWord.FindAllString(value, -1)...)
	// Base64 spells a value in three ways, by where it starts. The digits at either end depend on its neighbours.
	for offset := range 3 {
		padded := append(make([]byte, offset), value...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			texts = append(texts, encoding.EncodeToString(padded)[(8*offset+5)/6:8*len(padded)/6])
		}
	}
	slices.Sort(texts)
	var spellings []Spelling
	for _, text := range slices.Compact(texts) {
		spellings = append(spellings, Spelling{text, min(len(text), max(unguessable, len(text)/2))})
	}
	return spellings
}
