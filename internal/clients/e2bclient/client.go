// Package e2bclient makes the calls of E2B's API that the conformance suite and the benchmarks need, as its SDKs would.
package e2bclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
)

const maxAnswer = 1 << 20

// Client holds one API key.
type Client struct {
	// Router carries requests for routerconn.BaseURL, and adds no credentials.
	Router *http.Client
	Key    string
}

// New returns a client with a new key, which works once the SandboxKey has been created.
func New(router *http.Client, namespace string) (Client, *v1alpha1.SandboxKey) {
	key := apikey.New(namespace)
	return Client{router, key}, &v1alpha1.SandboxKey{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "key"}, Spec: v1alpha1.SandboxKeySpec{Hash: apikey.Hash(key)},
	}
}

// Refusal is an answer with a status of 300 or more.
type Refusal struct {
	Status int
	Body   string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d %s", r.Status, r.Body) }

// Order is the body of a request to create a sandbox.
type Order struct {
	Template  string            `json:"templateID,omitempty"`
	Timeout   int               `json:"timeout,omitempty"`
	Metadata  map[string]string `json:"metadata,omitempty"`
	Variables map[string]string `json:"envVars,omitempty"`
	Internet  *bool             `json:"allow_internet_access,omitempty"`
	Network   Network           `json:"network,omitzero"`
	// IdempotencyKey goes in a header.
	IdempotencyKey string `json:"-"`
}

// Network is a sandbox's own network settings.
type Network struct {
	Allow []string `json:"allowOut,omitempty"`
	Deny  []string `json:"denyOut,omitempty"`
}

// Sandbox is the API's description of a sandbox.
type Sandbox struct {
	ID    string `json:"sandboxID"`
	State string `json:"state"`
	Token string `json:"envdAccessToken"`
}

// Path returns the sandbox's URL path in the API.
func (s Sandbox) Path() string { return "/sandboxes/" + s.ID }

// Create returns a sandbox that is ready.
func (c Client) Create(ctx context.Context, order Order) (sandbox Sandbox, err error) {
	header := http.Header{"X-Api-Key": {c.Key}, "Idempotency-Key": {order.IdempotencyKey}}
	err = c.exchange(ctx, http.MethodPost, "/v2/sandboxes", header, order, &sandbox)
	return sandbox, err
}

// Call makes any call of the API. The body and the answer are JSON, and either may be nil.
func (c Client) Call(ctx context.Context, method, path string, body, answer any) error {
	return c.exchange(ctx, method, path, http.Header{"X-Api-Key": {c.Key}}, body, answer)
}

func (c Client) exchange(ctx context.Context, method, path string, header http.Header, body, answer any) (err error) {
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return err
		}
	}
	header.Set("Content-Type", "application/json")
	reply, err := c.send(ctx, method, path, header, content)
	if err != nil {
		return err
	}
	defer reply.Close()
	if content, err = io.ReadAll(io.LimitReader(reply, maxAnswer)); err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(content, answer)
}

func (c Client) send(ctx context.Context, method, path string, header http.Header, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, routerconn.BaseURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.Router.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // The status alone will do.
	return nil, &Refusal{response.StatusCode, string(bytes.TrimSpace(text))}
}
