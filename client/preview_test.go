package client_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestPreviewTakesOnlyATokenForItsPort(t *testing.T) {
	answers := map[string]string{
		"box":        `{"token":"t","port":3000,"link":"https://3000-id.previews.test:8443/open?token=t"}`,
		"no-domain":  `{"token":"t","port":3000}`,
		"old-router": `{"token":"t"}`,
	}
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, answers[r.FormValue(routerwire.TokenParamSandbox)])
	}))
	defer router.Close()
	c := must(client.New(client.Options{Config: cluster.Config, RouterURL: router.URL}))
	defer c.Close()

	if got := must(c.Preview(t.Context(), client.PreviewOptions{Name: "box", Port: 3000})); got.Origin != "https://3000-id.previews.test:8443" || got.Token != "t" {
		t.Errorf("got %+v", got)
	}
	if _, err := c.Preview(t.Context(), client.PreviewOptions{Name: "no-domain", Port: 3000}); !errors.Is(err, client.ErrNoPreviews) {
		t.Errorf("got %v", err)
	}
	for opts, want := range map[client.PreviewOptions]string{
		{Name: "old-router", Port: 3000}:  "upgrade Paddock",
		{Name: "box"}:                     "needs a port",
		{Name: "box", Port: 65536 + 3000}: "from 1 to 65535",
	} {
		if _, err := c.Preview(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
}
