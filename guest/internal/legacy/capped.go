package legacy

import (
	"strings"
	"unicode/utf8"
)

// maxEncodedOutput limits the size of one stream once it is encoded as JSON. With it, stdout and stderr together fit in
// the 16 MiB that agent-sandbox's Go SDK accepts as a response.
const maxEncodedOutput = 7 << 20

const cutMark = "\n[output truncated]\n"

// cappedText keeps the start of a stream and drops the rest.
type cappedText struct {
	kept    []byte
	encoded int
	cut     bool
}

func (c *cappedText) Write(p []byte) (int, error) {
	n := 0
	for ; n < len(p) && !c.cut; n++ {
		c.encoded += encodedSize(p[n])
		// Cut between characters, unless the bytes aren't text at all.
		if over := c.encoded - maxEncodedOutput; over > 0 && (utf8.RuneStart(p[n]) || over > 16) {
			c.cut = true
			break
		}
	}
	c.kept = append(c.kept, p[:n]...)
	return len(p), nil
}

// String decodes only now, so a character split across writes stays whole.
func (c *cappedText) String() string {
	text := strings.ToValidUTF8(string(c.kept), "\uFFFD")
	if c.cut {
		text += cutMark
	}
	return text
}

// encodedSize is the most room that b can take in a JSON string.
func encodedSize(b byte) int {
	switch {
	case b == '\n', b == '\r', b == '\t', b == '"', b == '\\':
		return 2
	case b < ' ':
		return 6
	case b >= utf8.RuneSelf:
		return 3
	default:
		return 1
	}
}
