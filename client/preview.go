package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// ErrNoPreviews means that the cluster has no domain for previews.
var ErrNoPreviews = errors.New(routerwire.NoPreviews)

// PreviewOptions says which server a preview shows.
type PreviewOptions struct {
	// Namespace has the same default as in ClaimOptions.
	Namespace string
	// Name is a SandboxClaim's or, if the caller can see no such claim, a Sandbox's.
	Name string
	// Port is the server's, in the sandbox.
	Port int
	// TTL is from one second to 12 hours. The default is one hour.
	TTL time.Duration
}

// Preview lets its holder reach one port of one sandbox from a browser. It runs no commands and reads no files.
type Preview struct {
	// Link opens the preview in a browser, for anyone who has it.
	Link string
	// Origin is the preview's own address, which holds no secret and stays the same for the sandbox's life.
	Origin string
	// Token lets a program in at Origin. It goes in the header Authorization, after "Bearer ".
	Token   string
	Expires time.Time
}

// Preview has the router make a link to a port of a sandbox that the caller may reach. The sandbox need not be running.
func (c *Client) Preview(ctx context.Context, opts PreviewOptions) (Preview, error) {
	if opts.Port == 0 {
		return Preview{}, errors.New("a preview needs a port, from 1 to 65535")
	}
	token, link, err := c.token(ctx, TokenOptions{
		Namespace: opts.Namespace, Name: opts.Name, Port: opts.Port, TTL: cmp.Or(opts.TTL, routerwire.DefaultLinkLifetime),
	})
	if err != nil {
		return Preview{}, err
	}
	if link == "" {
		return Preview{}, ErrNoPreviews
	}
	parsed, err := url.Parse(link)
	if err != nil {
		return Preview{}, errors.New("the router's link is not a URL; check that the router is Paddock's")
	}
	return Preview{Link: link, Origin: parsed.Scheme + "://" + parsed.Host, Token: token.Value, Expires: token.Expires}, nil
}
