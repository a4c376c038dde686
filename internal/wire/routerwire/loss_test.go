package routerwire

import (
	"strings"
	"testing"
	"time"
)

func FuzzLoss(f *testing.F) {
	f.Add("The node died.\r\nX-Forged: 1", true)
	f.Add(strings.Repeat("é", 1000), false)
	f.Add("time=2026-01-01T00:00:00Z&reason=%zz", false)
	f.Fuzz(func(t *testing.T, text string, files bool) {
		if got := DecodeLoss(text); got.Time.IsZero() && !strings.Contains(text, "0001") && got != (Loss{}) {
			t.Errorf("%q decodes to %+v, which has no time", text, got)
		}
		loss := Loss{Files: files, Message: text, Time: time.Unix(1e9, 0).UTC()}
		header := loss.Encode()
		got := DecodeLoss(header)
		if len(header) > 3000 || strings.ContainsAny(header, "\r\n") || got.Files != files || !got.Time.Equal(loss.Time) {
			t.Errorf("%+v became %q, and then %+v", loss, header, got)
		}
		if len(text) <= maxLossMessage && got.Message != text {
			t.Errorf("%q became %q", text, got.Message)
		}
	})
}
