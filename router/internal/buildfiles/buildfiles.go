// Package buildfiles passes the files that builds copy on to the builder, which stores them in the registry.
package buildfiles

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Builder says how to reach it. URL is empty in a release that has none.
type Builder struct{ URL, TokenFile string }

// Has reports whether an archive has been uploaded. It fails if the namespace cannot build.
func (b Builder) Has(ctx context.Context, namespace, hash string) (bool, error) {
	return b.call(ctx, http.MethodGet, namespace, hash, nil)
}

// Put uploads an archive. The caller must have the right to build in the namespace.
func (b Builder) Put(ctx context.Context, namespace, hash string, archive io.Reader) error {
	_, err := b.call(ctx, http.MethodPut, namespace, hash, archive)
	return err
}

func (b Builder) call(ctx context.Context, method, namespace, hash string, body io.Reader) (bool, error) {
	if b.URL == "" {
		return false, routerwire.Errorf(routerwire.CodeBadRequest, buildwire.Off)
	}
	// The token is good for the builder alone, and the kubelet renews it.
	token, err := os.ReadFile(b.TokenFile)
	if err != nil {
		return false, routerwire.Errorf(routerwire.CodeInternal, "the router has no token for the builder: %v", err)
	}
	query := url.Values{buildwire.NamespaceParam: {namespace}, buildwire.HashParam: {hash}}
	request, err := http.NewRequestWithContext(ctx, method, b.URL+buildwire.FilesPath+"?"+query.Encode(), body)
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, routerwire.Errorf(routerwire.CodeUnavailable, "the builder does not answer; look at the Deployment paddock-builder: %v", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
		code := routerwire.CodeUnavailable
		if response.StatusCode == http.StatusBadRequest {
			code = routerwire.CodeBadRequest
		}
		return false, routerwire.Errorf(code, "%s", strings.TrimSpace(string(text)))
	}
	var answer buildwire.Presence
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Present, err
}
