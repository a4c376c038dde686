package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// maxHello is many times the size of a ClientHello with post-quantum keys.
const maxHello = 32 << 10

// TLS's record types, from change_cipher_spec to application_data, and the first byte of its versions.
const (
	firstRecordType, lastRecordType = 20, 23
	majorVersion                    = 3
)

// alertAccessDenied is a fatal TLS alert, which clients report in those words.
var alertAccessDenied = []byte{21, majorVersion, 3, 0, 2, 2, 49}

var errSeenEnough = errors.New("only the ClientHello was wanted")

// beginsWithTLS accepts any type of TLS record, since some servers skip other records that come before a ClientHello.
func beginsWithTLS(from *bufio.Reader) bool {
	if first, err := from.Peek(1); err != nil || first[0] < firstRecordType || first[0] > lastRecordType {
		return false
	}
	head, err := from.Peek(2)
	return err == nil && head[1] == majorVersion
}

// readHello returns the server name in a ClientHello, and every byte that it read.
// crypto/tls does the parsing, so a hello that is split across records is no different.
func readHello(from io.Reader) (name string, read []byte, ok bool) {
	var seen bytes.Buffer
	conn := listenOnly{from: io.TeeReader(io.LimitReader(from, maxHello), &seen)}
	_ = tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, errSeenEnough
	}}).Handshake()
	return name, seen.Bytes(), ok
}

// listenOnly is as much of a connection as a handshake needs to read a ClientHello.
type listenOnly struct {
	net.Conn
	from io.Reader
}

func (c listenOnly) Read(p []byte) (int, error) { return c.from.Read(p) }
func (listenOnly) Write(p []byte) (int, error)  { return len(p), nil }
