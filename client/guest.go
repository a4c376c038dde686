package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/internal/guestwire"
	"github.com/paddock-sandbox/paddock/internal/routerconn"
)

// maxReply is above a listing of the most entries that the guest gives.
const maxReply = 64 << 20

// call sends one request to the guest, and returns the body of a success.
func (s *Sandbox) call(ctx context.Context, method, path string, query url.Values, content io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, routerconn.BaseURL+path+"?"+query.Encode(), content)
	if err != nil {
		return nil, err
	}
	req.Header = s.header(ctx)
	resp, err := s.client.router.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, refusal(resp)
	}
	return resp.Body, nil
}

// get is call for what is safe to repeat.
func (s *Sandbox) get(ctx context.Context, path string, query url.Values) (body io.ReadCloser, err error) {
	err = retry(ctx, isTransient, func() error {
		body, err = s.call(ctx, http.MethodGet, path, query, nil)
		return err
	})
	return body, err
}

// decode reads and closes the body that call or get returned.
func decode[T any](body io.ReadCloser, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxReply))
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		return value, fmt.Errorf("read the sandbox's answer: %w", err)
	}
	return value, nil
}

// dial retries, since opening a WebSocket runs nothing.
func (s *Sandbox) dial(ctx context.Context, path string, query url.Values) (conn *guestwire.Conn, err error) {
	options := &websocket.DialOptions{HTTPClient: s.client.router, HTTPHeader: s.header(ctx)}
	err = retry(ctx, isTransient, func() error {
		ws, resp, err := websocket.Dial(ctx, routerconn.BaseURL+path+"?"+query.Encode(), options)
		if err == nil {
			conn = guestwire.NewConn(ws)
			return nil
		}
		if resp != nil && resp.StatusCode != http.StatusSwitchingProtocols {
			return refusal(resp)
		}
		return withoutURL(err)
	})
	if err != nil {
		return nil, fmt.Errorf("connect to sandbox %s: %w", s.name, err)
	}
	return conn, nil
}
