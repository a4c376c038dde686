package e2b

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
)

func TestTheDescriptionHasEveryCallAndField(t *testing.T) {
	var spec struct {
		Paths      map[string]map[string]any
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}
	text, err := os.ReadFile("openapi.yaml")
	if err != nil || yaml.Unmarshal(text, &spec) != nil {
		t.Fatalf("cannot read the description: %v", err)
	}
	var described []string
	for path, methods := range spec.Paths {
		delete(methods, "parameters")
		for method := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	if served := slices.Sorted(maps.Keys(new(API).routes())); !slices.Equal(slices.Sorted(slices.Values(described)), served) {
		t.Errorf("described: %q\nserved: %q", described, served)
	}
	for name, value := range map[string]any{
		"Sandbox": description{EnvdAccessToken: "x", TrafficAccessToken: "y", VolumeMounts: make([]volumes.Mount, 1), Metadata: map[string]string{"a": "b"}},
		"Metric":  metric{}, "Snapshot": snapshotInfo{}, "Error": Error{},
	} {
		var sent map[string]any
		text, _ := json.Marshal(value)
		_ = json.Unmarshal(text, &sent)
		if got, want := slices.Sorted(maps.Keys(sent)), slices.Sorted(maps.Keys(spec.Components.Schemas[name].Properties)); !slices.Equal(got, want) {
			t.Errorf("%s has %q, and is described with %q", name, got, want)
		}
	}
}

func TestPagesGiveEachItemThatStaysExactlyOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var items, seen []string
		for i := range random.IntN(30) {
			items = append(items, position(time.Unix(int64(random.IntN(12)), 0), fmt.Sprint(i)))
		}
		for p := (page{limit: 1 + random.IntN(5), ascending: random.IntN(2) == 0}); ; {
			got, next := cut(slices.Clone(items), p, func(item string) string { return item })
			if seen, p.after = append(seen, got...), next; next == "" {
				if !p.ascending {
					slices.Reverse(seen)
				}
				break
			}
			gone := random.IntN(len(items))
			items = slices.Delete(items, gone, gone+1)
		}
		missed := slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(seen, item) })
		if missed || !slices.IsSorted(seen) || len(slices.Compact(slices.Clone(seen))) != len(seen) {
			t.Fatalf("saw %q of %q", seen, items)
		}
	}
}

func FuzzMetadataFilterFindsWhatWasStored(f *testing.F) {
	f.Add("user", "ada")
	f.Add("a b&c=d", "100% +é/")
	f.Fuzz(func(t *testing.T, name, value string) {
		nested := url.Values{url.PathEscape(name): {url.PathEscape(value)}}.Encode()
		q := query{values: url.Values{"metadata": {nested}}}
		wanted := q.filter()
		if q.err != nil || !wanted.matches(description{Metadata: map[string]string{name: value}}) || wanted.matches(description{Metadata: map[string]string{name: value + "x"}}) {
			t.Fatalf("got %+v, %v", wanted, q.err)
		}
	})
}

func FuzzBadInputIsRefusedAsSuch(f *testing.F) {
	f.Add(`{"timeout":-1,"envVars":{"":"x"},"network":{"allowOut":[1]},"iam":{}}`, "limit=0&state=x&metadata=%25&nextToken=1&signature_expiration=x")
	f.Add(`{"network":{"rules":{"a.test":[{"transform":{"headers":{"X-Api-Key":"Bearer ${e2b.secrets.llm}"}}},null]}}}`, "")
	f.Add(`{"network":{"allowPublicTraffic":{}}}`, "startedAfter=now&path=a&path=b")
	f.Fuzz(func(t *testing.T, body, rawQuery string) {
		var request createRequest
		var failures []error
		if json.Unmarshal([]byte(body), &request) == nil {
			_, err := previewOptionsOf(request.Network)
			if err == nil {
				_, err = egressOf(request.Network, true)
			}
			failures = append(failures, err, request.check())
		}
		r := &http.Request{Method: http.MethodGet, URL: &url.URL{RawQuery: rawQuery}}
		q := query{values: r.URL.Query()}
		q.filter()
		if p := q.page(); q.err == nil {
			cut([]string{"a", "b"}, p, strings.ToLower)
		}
		l, err := linkOf(r)
		if l.signedBy("a token that the input does not have") {
			t.Error("a link passed with no token")
		}
		for _, err := range append(failures, q.err, err) {
			if err != nil && !slices.Contains([]int{400, 401, 501}, ErrorOf(err).Code) {
				t.Errorf("got %+v", ErrorOf(err))
			}
		}
	})
}
