package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/internal/routerconn"
	"github.com/paddock-sandbox/paddock/internal/routerwire"
)

// TokenOptions says which sandbox a token is for.
type TokenOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Name is a SandboxClaim's or, if the caller can see no such claim, a Sandbox's.
	Name string
	// TTL is from one second to 12 hours. The default is 15 minutes.
	TTL time.Duration
}

// Token lets its holder reach one sandbox through the router, and nothing else.
type Token struct {
	// Value goes in the header Authorization, after "Bearer ".
	Value string
	// Namespace and Sandbox go in the headers X-Sandbox-Namespace and X-Sandbox-ID.
	Namespace, Sandbox string
	Expires            time.Time
}

// Token has the router mint a token for a sandbox that the caller may reach.
func (c *Client) Token(ctx context.Context, opts TokenOptions) (Token, error) {
	if opts.Name == "" {
		return Token{}, errors.New("a token needs the name of a SandboxClaim or a Sandbox")
	}
	ttl := cmp.Or(opts.TTL, routerwire.DefaultTokenLifetime)
	if ttl < time.Second || ttl > routerwire.MaxTokenLifetime {
		return Token{}, fmt.Errorf("a token's TTL must be from 1s to %gh, not %s", routerwire.MaxTokenLifetime.Hours(), ttl)
	}
	c.transport.Prepare()
	token := Token{Namespace: cmp.Or(opts.Namespace, c.namespace)}
	claim, err := c.boundClaim(ctx, token.Namespace, opts.Name)
	if err == nil {
		if token.Sandbox = opts.Name; claim != nil {
			token.Sandbox = claim.Status.Sandbox.Name
		}
		err = retry(ctx, isTransient, func() error { return c.mint(ctx, &token, ttl) })
	}
	if err != nil {
		return Token{}, fmt.Errorf("get a token for %s/%s: %w", token.Namespace, opts.Name, err)
	}
	return token, nil
}

func (c *Client) mint(ctx context.Context, token *Token, ttl time.Duration) error {
	query := url.Values{
		routerwire.TokenParamNamespace: {token.Namespace},
		routerwire.TokenParamSandbox:   {token.Sandbox},
		routerwire.TokenParamSeconds:   {strconv.Itoa(int(ttl / time.Second))},
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, routerconn.BaseURL+routerwire.TokenPath+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	resp, err := c.router.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.Header.Get(routerwire.HeaderError) != "" {
		return refusal(resp)
	}
	var minted routerwire.Token
	if json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&minted) != nil || minted.Token == "" {
		return &RequestError{StatusCode: resp.StatusCode, Message: "got " + resp.Status + " and no token; check that the router is Paddock's"}
	}
	token.Value, token.Expires = minted.Token, minted.Expires
	return nil
}
