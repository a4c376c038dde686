package proxy

import (
	"fmt"
	"html"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// These tests have hosts that mean no harm, and that a sandbox tries to bring to repeat a value in a form that is not masked.

func TestPaddingCannotMoveAValueToWhereAHostCutsItsEcho(t *testing.T) {
	// Servers join repeated fields, and those behind CGI also join names that differ in an underscore.
	r := startTLS(t, withSecret(), func(w http.ResponseWriter, req *http.Request) {
		if user, password, ok := req.BasicAuth(); ok {
			fmt.Fprintf(w, "bad login %.200s", user+":"+password)
			return
		}
		fmt.Fprintf(w, "bad key %.100s", strings.Join(append(req.Header["X_api_key"], req.Header["X-Api-Key"]...), " "))
	})
	client, key, padding := r.client(false), "X-Api-Key: "+placeholder, strings.Repeat("a", 100-len(value))
	for name, headers := range map[string][]string{
		"a long scheme":      {"X-Api-Key: " + padding + " " + placeholder},
		"a repeated field":   {"X-Api-Key: " + padding, key},
		"a field much alike": {"X_Api_Key: " + padding, key},
		"a long user":        {"Authorization: " + basic(strings.Repeat("a", 200-len(value))+":"+placeholder)},
	} {
		expectIn(t, name, r.ask(client, "GET https://a.test/", headers...), "403 SecretNotAllowed")
	}
	expectIn(t, "the control", r.ask(client, "GET https://a.test/", "X-Api-Key: SharedAccessSignature "+placeholder), "SharedAccessSignature "+stars)
}

func TestAnAnswerInAWideCharacterSetIsRefused(t *testing.T) {
	r := startTLS(t, withSecret(), func(w http.ResponseWriter, req *http.Request) {
		_, wanted, _ := mime.ParseMediaType(req.Header.Get("Accept"))
		w.Header().Set("Content-Type", `text/plain; Charset="`+wanted["charset"]+`"; malformed`)
		if wanted["charset"] != "UTF-16LE" {
			fmt.Fprint(w, req.Header.Get("Authorization"))
			return
		}
		for _, unit := range utf16.Encode([]rune(req.Header.Get("Authorization"))) {
			_, _ = w.Write([]byte{byte(unit), byte(unit >> 8)})
		}
	})
	client := r.client(false)
	for charset, want := range map[string]string{
		"UTF-16LE": "502 UnreadableAnswer", "IBM037": "502 UnreadableAnswer", "UTF-8": stars, "ISO-8859-1": stars, "Shift_JIS": stars, "binary": stars,
	} {
		expectIn(t, charset, r.ask(client, "GET https://a.test/", bearer, "Accept: text/plain; charset="+charset), want)
	}
}

// The size of a compressed echo tells whether a guess in the request matches the value.
func TestHEADDoesNotTellACompressedAnswersSize(t *testing.T) {
	r := startTLS(t, withSecret(), mirror)
	client := r.client(false)
	if got := r.ask(client, "HEAD https://a.test/gzip", bearer); !strings.HasPrefix(got, "200") || strings.Contains(got, "Content-Length") {
		t.Errorf("got %s", got)
	}
	expectIn(t, "the control", r.ask(client, "HEAD https://a.test/body", bearer), "Content-Length")
}

func TestAValueWithPunctuationIsHiddenHoweverThatIsEscaped(t *testing.T) {
	const first, second = "wJalrXUtnFEMIK7MDENG", "bPxRfiCYEXAMPLEKEY42"
	r := startTLS(t, withSecret(), func(w http.ResponseWriter, req *http.Request) {
		got := req.Header.Get("X-Api-Key")
		fmt.Fprintln(w, html.EscapeString(got), strings.ReplaceAll(got, "+", `\u002B`), strings.ReplaceAll(url.QueryEscape(got), "%2B", "%2b"))
	})
	r.store("key", first+"+&"+second+"=", "a.test")
	got := r.ask(r.client(false), "GET https://a.test/", "X-Api-Key: "+placeholder)
	if strings.Contains(got, first) || strings.Contains(got, second) || r.deliveries(second) != 1 {
		t.Errorf("got %s", got)
	}
}

func TestNoSpellingOfTheMethodParameterPassesARule(t *testing.T) {
	rules := domains("a.test")
	rules.Domains[0].Paths = []v1alpha1.PathRule{{Name: "search", Methods: []string{"POST"}, Path: "/"}}
	r := startTLS(t, rules, hello)
	client := r.client(false)
	for _, query := range []string{"a=1;_method=DELETE", "_method=DELETE;", "%5Fmethod=DELETE", ".method=DELETE", "+_method=DELETE", "_METHOD=DELETE"} {
		expectIn(t, query, r.ask(client, "POST https://a.test/?"+query), "403 PathNotAllowed")
	}
	expectIn(t, "the control", r.ask(client, "POST https://a.test/?method=a&payment_method=b&q=_method"), "200")
}
