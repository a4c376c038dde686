package route

import (
	"bufio"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

var parser = Parser{PathPrefix: "/s", MaxTimeout: time.Hour}

// request takes headers as "Port: 80", without their X-Sandbox- prefix.
func request(target string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add("X-Sandbox-"+name, value)
	}
	return r
}

func TestRoutes(t *testing.T) {
	for r, want := range map[*http.Request]Route{
		request("/x", "ID: a"): {"default", "a", 8888, false, false, "", time.Hour, "/x", "", nil, false, ""},
		request("/", "ID: a", "Namespace: n", "Port: 65535", "UID: u", "Timeout: 1.5", "Pod-IP: fd00::1"): {
			"n", "a", 65535, false, false, "u", 1500 * time.Millisecond, "/", "", nil, false, ""},
		request("/s/n/b/80/x", "ID: a"):         {"default", "a", 8888, false, false, "", time.Hour, "/s/n/b/80/x", "", nil, false, ""},
		request("http://router?q=/", "ID: a"):   {"default", "a", 8888, false, false, "", time.Hour, "/?q=/", "", nil, false, ""},
		request("/s/n/a/80/a%2Fb/../c?x=1&x=2"): {"n", "a", 80, true, false, "", time.Hour, "/a%2Fb/../c?x=1&x=2", "", nil, false, ""},
		request("/s/n/a/80?to=http://x/y"):      {"n", "a", 80, true, false, "", time.Hour, "/?to=http://x/y", "", nil, false, ""},
		request("/s/n/a/80/", "Namespace: m"):   {"n", "a", 80, true, false, "", time.Hour, "/", "", nil, false, ""},
	} {
		if got, err := parser.Parse(r); err != nil || got != want {
			t.Errorf("%s %v: got %+v, %v; want %+v", r.RequestURI, r.Header, got, err, want)
		}
	}
}

func TestBadTimeoutsAreIgnoredAndLongOnesCapped(t *testing.T) {
	for _, value := range []string{"soon", "0", "-1", "NaN", "Inf", "1e300", "3601"} {
		if got, err := parser.Parse(request("/", "ID: a", "Timeout: "+value)); err != nil || got.Timeout != time.Hour {
			t.Errorf("%s: got %s, %v", value, got.Timeout, err)
		}
	}
}

func TestBadRequestsNameTheirFault(t *testing.T) {
	spaced := request("/", "ID: a")
	spaced.RequestURI = "/a b"
	for r, want := range map[*http.Request]string{
		request("/"):                                      "X-Sandbox-ID",
		request("/", "ID: A"):                             "X-Sandbox-ID",
		request("/", "ID: a.b"):                           "X-Sandbox-ID",
		request("/", "ID: "+strings.Repeat("a", 64)):      "1 to 63",
		request("/", "ID: a", "ID: b"):                    "only once",
		request("/", "ID: a", "Namespace: a/b"):           "X-Sandbox-Namespace",
		request("/", "ID: a", "Port: 0"):                  "X-Sandbox-Port",
		request("/", "ID: a", "Port: 65536"):              "X-Sandbox-Port",
		request("/", "ID: a", "Pod-IP: host"):             "X-Sandbox-Pod-IP",
		request("/", "ID: a", "Pod-IP: ::ffff:127.0.0.1"): "X-Sandbox-Pod-IP",
		request("/", "ID: a", "Pod-IP: fe80::1"):          "X-Sandbox-Pod-IP",
		request("/", "ID: a", "Pod-IP: 224.0.0.1"):        "X-Sandbox-Pod-IP",
		request("/", "ID: a", "Pod-IP: 0.0.0.0"):          "X-Sandbox-Pod-IP",
		request("/s/n/a"):                                 "<port>",
		request("/sx/n/a/80/"):                            "<port>",
		request("/s/n/%61/80/"):                           "id in the path",
		request("/s/n/a/http/"):                           "port in the path",
		request("*", "ID: a"):                             "for a path",
		spaced:                                            "percent-encode",
	} {
		_, err := parser.Parse(r)
		var refusal *routerwire.Error
		if !errors.As(err, &refusal) || refusal.Code != routerwire.CodeBadRequest || !strings.Contains(refusal.Detail, want) {
			t.Errorf("%s %v: got %v, want a mention of %s", r.RequestURI, r.Header, err, want)
		}
	}
}

func TestPathRoutingIsOffWithoutAPrefix(t *testing.T) {
	if got, err := (Parser{MaxTimeout: time.Hour}).Parse(request("/n/a/80/")); err == nil {
		t.Errorf("got %+v", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("/s/n/a/80/x?y", "", "", "", "")
	f.Add("http://h//x", "a", "n", "80", "0.5")
	f.Add("/", "a-", "-n", "+1", "NaN")
	f.Fuzz(func(t *testing.T, target, id, namespace, port, timeout string) {
		if got, want := isDNSLabel(id), len(validation.IsDNS1123Label(id)) == 0; got != want {
			t.Fatalf("isDNSLabel(%q) = %v, unlike Kubernetes", id, got)
		}
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\n\r\n")))
		if err != nil {
			return
		}
		r.Header = http.Header{headerID: {id}, headerNamespace: {namespace}, headerPort: {port}, headerTimeout: {timeout}}
		got, err := parser.Parse(r)
		if err == nil && (!isDNSLabel(got.Name) || !isDNSLabel(got.Namespace) || got.Port == 0 ||
			got.Timeout < 0 || got.Timeout > time.Hour ||
			!strings.HasPrefix(got.Target, "/") || !strings.HasSuffix(r.RequestURI, got.Target[1:])) {
			t.Fatalf("accepted %+v", got)
		}
	})
}
