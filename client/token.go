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

	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// TokenOptions says which sandbox a token is for.
type TokenOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Name is a SandboxClaim's or, if the caller can see no such claim, a Sandbox's.
	Name string
	// Port, unless 0, limits the token to the user's own server on that port. It then runs no commands and reads no files.
	Port int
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
	token, _, err := c.token(ctx, opts)
	return token, err
}

// token also returns a preview's link, if a port is given and the cluster serves previews.
func (c *Client) token(ctx context.Context, opts TokenOptions) (token Token, link string, err error) {
	if opts.Port < 0 || opts.Port > 65535 {
		return Token{}, "", fmt.Errorf("a port must be from 1 to 65535, not %d", opts.Port)
	}
	if opts.Name == "" {
		return Token{}, "", errors.New("a token needs the name of a SandboxClaim or a Sandbox")
	}
	ttl := cmp.Or(opts.TTL, routerwire.DefaultTokenLifetime)
	if ttl < time.Second || ttl > routerwire.MaxTokenLifetime {
		return Token{}, "", fmt.Errorf("a token's TTL must be from 1s to %gh, not %s", routerwire.MaxTokenLifetime.Hours(), ttl)
	}
	c.transport.Prepare()
	token.Namespace = cmp.Or(opts.Namespace, c.namespace)
	var minted routerwire.Token
	claim, err := c.boundClaim(ctx, token.Namespace, opts.Name)
	if err == nil {
		if token.Sandbox = opts.Name; claim != nil {
			token.Sandbox = claim.Status.Sandbox.Name
		}
		err = retry(ctx, isTransient, func() error { return c.mint(ctx, token, opts.Port, ttl, &minted) })
	}
	if err != nil {
		return Token{}, "", fmt.Errorf("get a token for %s/%s: %w", token.Namespace, opts.Name, err)
	}
	token.Value, token.Expires = minted.Token, minted.Expires
	return token, minted.Link, nil
}

func (c *Client) mint(ctx context.Context, token Token, port int, ttl time.Duration, minted *routerwire.Token) error {
	query := url.Values{
		routerwire.TokenParamNamespace: {token.Namespace},
		routerwire.TokenParamSandbox:   {token.Sandbox},
		routerwire.TokenParamSeconds:   {strconv.Itoa(int(ttl / time.Second))},
	}
	if port != 0 {
		query.Set(routerwire.TokenParamPort, strconv.Itoa(port))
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
	if json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(minted) != nil || minted.Token == "" {
		return &RequestError{StatusCode: resp.StatusCode, Message: "got " + resp.Status + " and no token; check that the router is Paddock's"}
	}
	// An older router ignores the port, and its token would reach everything.
	if int(minted.Port) != port {
		return errors.New("the router cannot limit a token to one port; upgrade Paddock in the cluster")
	}
	return nil
}
