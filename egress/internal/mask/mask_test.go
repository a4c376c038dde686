package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

const secret = "sk-a/b+c>>>???0123456789"

// inPieces returns a reader that cuts a text at random places.
func inPieces(random *rand.Rand, text string) io.Reader {
	var pieces []io.Reader
	for len(text) > 0 {
		n := 1 + random.IntN(min(len(text), 12))
		pieces, text = append(pieces, strings.NewReader(text[:n])), text[n:]
	}
	return io.MultiReader(pieces...)
}

func TestAStreamIsMaskedAsTheWholeTextWouldBe(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 1))
	word := func(most int) string {
		letters := make([]byte, 1+random.IntN(most))
		for i := range letters {
			letters[i] = "aab \n"[random.IntN(5)]
		}
		return string(letters)
	}
	masked := 0
	for range 5000 {
		long := word(9)
		m, text := New(Whole(word(4)), Spelling{long, 1 + random.IntN(len(long))}), word(60)
		got, err := io.ReadAll(m.Reader(inPieces(random, text), -1))
		if want := m.Text(text); err != nil || string(got) != want {
			t.Fatalf("%q with %v: got %q, %v; want %q", text, m.patterns, got, err, want)
		}
		masked += bytes.Count(got, []byte{star})
	}
	if masked == 0 {
		t.Error("nothing was masked")
	}
}

func TestEverySpellingIsHidden(t *testing.T) {
	m := New(Spellings(secret)...)
	texts := []string{secret, "sk-a%2Fb%2Bc%3E%3E%3E%3F%3F%3F0123456789", `sk-a\/b+c\u003e\u003e\u003e???0123456789`}
	for _, before := range []string{"", "u:", "Bearer ", "xy:"} {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(before+secret+"!")), base64.URLEncoding.EncodeToString([]byte(before+secret)))
	}
	for _, text := range texts {
		if got := m.Text(text); strings.Count(got, "*") < len(secret) {
			t.Errorf("%s became %s", text, got)
		}
	}
	header := http.Header{"Location": {"/?k=" + secret}, "X-Abcdefgh": {"1"}}
	New(Whole(secret), Whole("ABCDEFGH")).Header(header)
	if len(header) != 1 || strings.Contains(header.Get("Location"), secret) {
		t.Errorf("the header became %v", header)
	}
}

func TestWhatIsHeldBackDoesNotDependOnTheSecret(t *testing.T) {
	broken := errors.New("cut short")
	for text, want := range map[string]string{
		"data: one\n\n": "data: one\n\n", "key sk-a/b": "key ", "key xx-x/x": "key ", `{"a":1}`: `{"a":1}`,
	} {
		got, err := io.ReadAll(New(Whole(secret)).Reader(io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)), -1))
		if string(got) != want || !errors.Is(err, broken) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func envelope(flags byte, message string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(message)))) + message
}

func TestAMessageIsPassedOnWholeOnceItHasCome(t *testing.T) {
	sent, broken := envelope(0, "")+envelope(0, "a "+secret+" word"), errors.New("no more yet")
	got, _ := io.ReadAll(New(Whole(secret)).Messages(io.MultiReader(iotest.OneByteReader(strings.NewReader(sent)), iotest.ErrReader(broken))))
	if want := New(Whole(secret)).Text(sent); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, err := io.ReadAll(New(Whole(secret)).Messages(strings.NewReader(envelope(1, "zipped")))); len(got) > 0 || !errors.Is(err, ErrUnknownFlags) {
		t.Errorf("a compressed message gave %q, %v", got, err)
	}
}

// A host that repeats a caller's bytes lets the caller end a message inside the secret, whose next byte is then taken for flags.
func TestWhetherAStreamIsCutDoesNotDependOnTheSecret(t *testing.T) {
	for end := range len(secret) {
		sent := envelope(0, secret[:end]) + secret[end:]
		if got, err := io.ReadAll(New(Whole(secret)).Messages(strings.NewReader(sent))); len(got) > 0 || !errors.Is(err, ErrUnknownFlags) {
			t.Errorf("a message that ends after %d bytes gave %q, %v", end, got, err)
		}
	}
}

const token = "ghp_R4nd0mT0k3nOfF0rtyByt3sAbCdEfGhIjKlM"

func TestAnEchoThatIsCutShortShowsLessThanHalf(t *testing.T) {
	m := New(Spellings(token)...)
	for end := range len(token) {
		cut, want := token[:end], token[:end]
		if end >= len(token)/2 {
			want = strings.Repeat("*", end)
		}
		body, _ := io.ReadAll(m.Reader(strings.NewReader(`{"bad key":"`+cut+`"}`), -1))
		// A read of the host's answer can end where a message does, inside the value.
		message, _ := io.ReadAll(m.Messages(io.MultiReader(strings.NewReader(envelope(0, cut)), strings.NewReader(token[end:]))))
		if string(body) != `{"bad key":"`+want+`"}` || string(message) != envelope(0, want) {
			t.Errorf("cut after %d bytes, a body became %s and a message %q", end, body, message)
		}
	}
}

func TestTheStarsDoNotTellARightGuessFromAWrongOne(t *testing.T) {
	m := New(Spellings(token)...)
	for end := len(token) / 2; end < len(token); end++ {
		if right, wrong := m.Text(token[:end+1]), m.Text(token[:end]+"z"); right != wrong {
			t.Errorf("a right guess became %s, and a wrong one %s", right, wrong)
		}
	}
}

func frame(first byte, payload string) string {
	var f frames
	f.write(first, []byte(payload))
	return string(f.out)
}

// payloads joins those of the data frames, and marks the end of each message.
func payloads(t *testing.T, wire []byte) (text string) {
	f := New().WebSocket(bytes.NewReader(wire)).(*frames)
	for {
		first, length, err := f.readHead()
		if errors.Is(err, io.EOF) {
			return text
		}
		payload := make([]byte, length)
		if _, readErr := io.ReadFull(f.from, payload); err != nil || readErr != nil {
			t.Fatalf("%q is not a list of frames", wire)
		}
		if first&controlBit == 0 {
			text += string(payload) + strings.Repeat("|", int(first>>7))
		}
	}
}

func TestASecretIsFoundAcrossWebSocketFrames(t *testing.T) {
	const text, ping = 1, 9
	long := strings.Repeat("x", 3*chunkSize-5)
	sent := frame(text, "a "+secret[:9]) + frame(finalBit|ping, secret) + frame(finalBit, secret[9:]+" b") + frame(finalBit|text, long+secret) + frame(finalBit|text, "")
	got, _ := io.ReadAll(New(Whole(secret)).WebSocket(strings.NewReader(sent)))
	stars := strings.Repeat("*", len(secret))
	if bytes.Contains(got, []byte(secret[:9])) || payloads(t, got) != "a "+stars+" b|"+long+stars+"||" {
		t.Errorf("got %.200q", got)
	}
}

func FuzzNoWebSocketMessageHasTheSecret(f *testing.F) {
	f.Add([]byte(frame(1, "abab") + frame(finalBit, "abab")))
	f.Add([]byte{0x82, 127, 255, 255, 255, 255, 255, 255, 255, 255, 1})
	f.Fuzz(func(t *testing.T, wire []byte) {
		got, _ := io.ReadAll(New(Whole("ababab")).WebSocket(bytes.NewReader(wire)))
		if strings.Contains(payloads(t, got), "ababab") {
			t.Errorf("%q became %q", wire, got)
		}
	})
}

func FuzzNoEnvelopeHasTheSecret(f *testing.F) {
	f.Add([]byte(envelope(0, "xabababx") + envelope(2, "{}")))
	f.Fuzz(func(t *testing.T, body []byte) {
		if got, _ := io.ReadAll(New(Whole("ababab")).Messages(bytes.NewReader(body))); len(got) > len(body) || (len(body) < chunkSize && bytes.Contains(got, []byte("ababab"))) {
			t.Errorf("%q became %q", body, got)
		}
	})
}
