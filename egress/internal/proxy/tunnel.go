package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
)

// copyBuffer fits one TLS record. It is about half of io.Copy's default, because every open tunnel holds two.
const copyBuffer = 17 << 10

// establish accepts a CONNECT, and returns what the caller sends from then on. The connection is then the handler's to close.
func establish(w http.ResponseWriter) (*bufio.Reader, bool) {
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, false
	}
	if _, err := io.WriteString(caller, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		_ = caller.Close()
		return nil, false
	}
	// Take only the buffered bytes from net/http's reader. Reading on through it would cancel the request at a
	// half-close.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	return bufio.NewReaderSize(io.MultiReader(bytes.NewReader(early), caller), 16), true
}

func (e *exchange) tunnel(w http.ResponseWriter, to *upstream) {
	from, ok := establish(w)
	if !ok {
		return
	}
	defer e.caller.Close()

	// Replies flow from the start, since in some protocols the server speaks first.
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		e.pipe(e.caller, to)
	}()
	if hello, denial := e.vet(from); denial != nil {
		_, _ = e.caller.Write(alertAccessDenied)
		e.cancel(denial)
	} else {
		e.pipe(to, io.MultiReader(bytes.NewReader(hello), from))
	}
	<-replied
}

// vet checks the TLS server name, if the caller begins with TLS. It returns the bytes that it consumed, which must be
// forwarded.
func (e *exchange) vet(from *bufio.Reader) ([]byte, *allow.Denial) {
	if !beginsWithTLS(from) {
		return nil, nil
	}
	name, hello, ok := readHello(from)
	if !ok {
		return nil, allow.Denyf(allow.ServerNameNotAllowed,
			"The tunnel begins like TLS, but not with a ClientHello that can be read.")
	}
	if name == "" || strings.EqualFold(name, e.Host) {
		return hello, nil
	}
	return hello, e.Sandbox.Hold(e.ctx, e.cancel, func(policy *allow.Policy) *allow.Denial {
		if _, denial := policy.Connect(name, e.Port); denial != nil {
			return allow.Denyf(allow.ServerNameNotAllowed,
				"The TLS handshake asks for %.260q, which this sandbox may not reach on this port.", name)
		}
		if policy.Inspects(name, e.Port) {
			return allow.Denyf(allow.HostMismatch,
				"The TLS handshake asks for %.260q, whose requests egress must read. Open the tunnel to that name.", name)
		}
		return nil
	})
}

type halfCloser interface {
	io.Writer
	CloseWrite() error
}

// pipe copies one direction. Its end is passed on as a half-close, and a failure ends both directions.
func (e *exchange) pipe(to halfCloser, from io.Reader) {
	// The wrappers hide ReadFrom and WriteTo, which would bring buffers of their own.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, copyBuffer))
	if err != nil {
		e.cancel(err)
		return
	}
	_ = to.CloseWrite() // If the peer is gone, the other direction finds out.
}
