package legacy

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/guest/internal/reply"
)

func TestCappedTextFitsItsBudgetAsJSON(t *testing.T) {
	for _, unit := range []string{"<", "\x00", "\"", "€", "\u2028", "😀", "a\xff"} {
		var text cappedText
		for chunk := bytes.Repeat([]byte(unit), 9999); !text.cut; {
			_, _ = text.Write(chunk[:1])
			_, _ = text.Write(chunk[1:])
		}
		recorder := httptest.NewRecorder()
		reply.JSON(recorder, http.StatusOK, text.String())
		if size := recorder.Body.Len(); size > maxEncodedOutput+100 {
			t.Errorf("%q: %d bytes", unit, size)
		}
		if unit != "a\xff" && strings.Contains(text.String(), "\uFFFD") {
			t.Errorf("%q: a character was cut in two", unit)
		}
	}
}
