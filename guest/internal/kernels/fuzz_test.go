package kernels

import (
	"bufio"
	"bytes"
	"errors"
	"strings"
	"testing"
)

func FuzzCopyEvents(f *testing.F) {
	long := `{"text": "` + strings.Repeat("a", 6) + "ok\n"
	for _, seed := range []string{"ok\n", "{}\nfailed\n{}\n", long + "ok\n", long[:17], "{", "\n", "okay\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, written []byte) {
		var out bytes.Buffer
		succeeded, err := copyEvents(&out, bufio.NewReaderSize(bytes.NewReader(written), 16))
		rest, isStart := bytes.CutPrefix(written, out.Bytes())
		endsLine := out.Len() == 0 || bytes.HasSuffix(out.Bytes(), []byte("\n"))
		if !isStart || endsLine == errors.Is(err, ErrCutShort) {
			t.Errorf("passed on %q, with the error %v", &out, err)
		}
		if ended := map[bool]string{true: "ok\n", false: "failed\n"}[succeeded]; err == nil && !bytes.HasPrefix(rest, []byte(ended)) {
			t.Errorf("took %q for %q", rest, ended)
		}
	})
}

func FuzzParseState(f *testing.F) {
	const one = `{"id": "a", "language": "python", "cwd": "/", "hasState": true},`
	for _, seed := range []string{"[" + strings.Repeat(one, 20) + "null]", `[null, {}, {"id": "a", "language": "a b", "cwd": "/"}]`, "{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		records := parseState(strings.NewReader(text))
		for i, r := range records {
			if _, err := languageOf(r.Language); err != nil || r.ID == "" || !strings.HasPrefix(r.Dir, "/") || i == maxContexts {
				t.Errorf("record %d is %+v", i, r)
			}
		}
	})
}
