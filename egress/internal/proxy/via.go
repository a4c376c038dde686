package proxy

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// dialVia connects to the operator's proxy. With tunnel, it also sends a CONNECT for the host. It sends the host's name
// and not its address, because such proxies filter by name.
func (e *exchange) dialVia(ctx context.Context, tunnel bool) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", e.Via.Host)
	if err != nil {
		return nil, fmt.Errorf("the proxy in egress.upstream cannot be reached: %w", err)
	}
	if !tunnel {
		return conn, nil
	}
	target := net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := e.Via.User; user != nil {
		password, _ := user.Password()
		connect.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = conn.SetDeadline(time.Now().Add(dialTimeout)) // It fails only on a closed connection, and then so does the write.
	from := bufio.NewReader(conn)
	var response *http.Response
	if err = connect.Write(conn); err == nil {
		response, err = http.ReadResponse(from, connect) //nolint:bodyclose // What follows is the tunnel.
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d", response.StatusCode)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the proxy in egress.upstream opened no tunnel: %w", err)
	}
	_ = conn.SetDeadline(time.Time{})
	return &viaConn{conn.(*net.TCPConn), from}, nil
}

// viaConn keeps what the host has sent right after the proxy's answer.
type viaConn struct {
	*net.TCPConn
	from *bufio.Reader
}

func (c *viaConn) Read(p []byte) (int, error) { return c.from.Read(p) }
