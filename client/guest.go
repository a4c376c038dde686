package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// These limit the bytes of a list and of one element, in case the guest is hostile. A small JSON element can take far
// more memory once decoded, so getList limits their number too.
const maxList, maxElement = 64 << 20, 16 << 10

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
	if err := s.losses.checkResponse(resp); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, refusal(resp)
	}
	return resp.Body, nil
}

// get sends a GET request, and retries it after a transient failure.
func (s *Sandbox) get(ctx context.Context, path string, query url.Values) (body io.ReadCloser, err error) {
	err = retry(ctx, isTransient, func() error {
		body, err = s.call(ctx, http.MethodGet, path, query, nil)
		return err
	})
	return body, err
}

func getList[T any](ctx context.Context, s *Sandbox, path string, query url.Values, most int) (list []T, err error) {
	body, err := s.get(ctx, path, query)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	elements := json.NewDecoder(io.LimitReader(body, maxList))
	for _, err = elements.Token(); err == nil && elements.More(); {
		var text json.RawMessage
		var element T
		if err = elements.Decode(&text); len(text) > maxElement || len(list) == most {
			err = errors.New("it is longer than any guest's")
		} else if err == nil {
			err = json.Unmarshal(text, &element)
			list = append(list, element)
		}
	}
	if err == nil {
		_, err = elements.Token()
	}
	if err != nil {
		return nil, fmt.Errorf("read the sandbox's answer: %w", err)
	}
	return list, nil
}

// post retries only a request that is sure not to have reached the sandbox, and says whether the last one may have.
func (s *Sandbox) post(ctx context.Context, path string, query url.Values, content []byte) (record guestwire.Record, mayHaveArrived bool, err error) {
	err = retry(ctx, func(err error) bool { return !mayHaveArrived && isTransient(err) }, func() error {
		var sent atomic.Bool
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
		record, err = decode[guestwire.Record](s.call(traced, http.MethodPost, path, query, bytes.NewReader(content)))
		if refused, answered := errors.AsType[*RequestError](err); answered {
			mayHaveArrived = refused.Reason == string(routerwire.CodeConnectionLost) || refused.Reason == string(routerwire.CodeTimeout)
		} else if _, lost := errors.AsType[*LostError](err); !lost {
			mayHaveArrived = sent.Load() || ctx.Err() != nil
		}
		return err
	})
	return record, mayHaveArrived, err
}

// decode reads and closes the body that call returned.
func decode[T any](body io.ReadCloser, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxElement))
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
	err = retry(ctx, isTransient, func() error {
		options := &websocket.DialOptions{HTTPClient: s.client.router, HTTPHeader: s.header(ctx)}
		ws, resp, err := websocket.Dial(ctx, routerconn.BaseURL+path+"?"+query.Encode(), options)
		if resp != nil {
			if err := s.losses.checkResponse(resp); err != nil {
				return err
			}
		}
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
		return nil, fmt.Errorf("connect to sandbox %s: %w", s.displayName(), err)
	}
	return conn, nil
}
