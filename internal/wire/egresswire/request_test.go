package egresswire

import (
	"reflect"
	"strings"
	"testing"
)

func TestEntriesAreTakenAsPeopleTypeThem(t *testing.T) {
	request, err := Request{Allow: []string{" API.Example.com. ", "api.example.com", "*.Files.example.com", "198.51.100.7", "::ffff:198.51.100.8"}, Deny: []string{"0.0.0.0/0"}}.Canonical()
	const want = `{"allow":["*.files.example.com","198.51.100.7/32","198.51.100.8/32","api.example.com"],"deny":["*"]}`
	if err != nil || request.String() != want {
		t.Errorf("got %s, %v", request, err)
	}
}

func TestABadRequestSaysWhyAndDeniesEverything(t *testing.T) {
	for text, fix := range map[string]string{
		`example.com`:                                                       "is not JSON",
		`{"alow": ["example.com"]}`:                                         "is not JSON",
		`{} {"deny": ["*"]}`:                                                "is not JSON",
		`{"allow": ["https://example.com/"]}`:                               "the name alone",
		`{"allow": ["example.com:443"]}`:                                    "decides on ports",
		`{"allow": ["*.com"]}`:                                              "*.example.com",
		`{"allow": ["a.com,b.com"]}`:                                        "full host name",
		`{"secrets": ["Git"]}`:                                              "name of a secret",
		`{"headers": [{"host": "*", "name": "A", "secret": "a"}]}`:          "must be a name",
		`{"headers": [{"host": "a.com", "name": "A\nB", "secret": "a"}]}`:   "letters, digits",
		`{"deny": [""]}`:                                                    "full host name",
		`{"deny": ["1.2.3"]}`:                                               "full host name",
		`{"deny": ["10.0.0.5/8"]}`:                                          "10.0.0.0/8",
		`{"deny": [` + strings.Repeat(`"a.com",`, MaxEntries) + `"a.com"]}`: "use wildcards",
	} {
		if request, err := ParseRequest(text); err == nil || !strings.Contains(err.Error(), fix) || request.String() != `{"deny":["*"]}` {
			t.Errorf("%.40s: got %s, %v; want an error with %q", text, request, err, fix)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add(`{"allow":["*.Example.com.","2001:db8::1"],"deny":["*","10.0.0.0/8"]}`)
	f.Add(`{"secrets":["git"],"headers":[{"host":"A.example.com","name":"x-key","scheme":"Bearer","secret":"llm"}]}`)
	f.Add(`{"allow":["fe80::1%eth0"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		request, _ := ParseRequest(text)
		if again, err := ParseRequest(request.String()); err != nil || !reflect.DeepEqual(again, request) {
			t.Errorf("%s comes back as %s, %v", request, again, err)
		}
	})
}
