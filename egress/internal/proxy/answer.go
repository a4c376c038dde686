package proxy

import (
	"compress/gzip"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/mask"
)

// unsearchable are the headers with which a caller could have an answer compressed, or sent a piece at a time.
var unsearchable = []string{
	"Range", "Request-Range", "If-Range",
	"Sec-Websocket-Extensions", "Grpc-Accept-Encoding", "Grpc-Encoding", "Connect-Accept-Encoding",
}

// charsetParameter also finds one in a Content-Type that mime.ParseMediaType would refuse.
var charsetParameter = regexp.MustCompile(`(?i)charset\s*=\s*["']?([^\s;,"']*)`)

// likeASCII matches the character sets that leave a value's bytes as they are. Servers let a caller ask for others, such as UTF-16.
var likeASCII = regexp.MustCompile(`(?i)^(|binary|utf-?8.*|(us-)?ascii|iso.?8859.*|latin.*|(windows-|cp)(125\d|874)|koi8-.|gb.*|big5.*|euc-.*|shift.jis)$`)

// keepAnswerReadable builds the mask of secrets to hide in the response. It also changes the request's headers, so that
// the response comes whole and uncompressed and can be searched.
func (r *request) keepAnswerReadable() *allow.Denial {
	for _, secret := range r.used {
		r.hidden = append(r.hidden, secret.Spellings...)
	}
	// Hide the host's other secrets too, because a host can echo a secret that it got in an earlier request.
	for _, name := range r.route.AtHost {
		if r.used[name] != nil {
			continue
		}
		if secret, denial := r.secret(r.ctx, name); denial == nil {
			r.hidden = append(r.hidden, secret.Spellings...)
		}
	}
	if r.mask = r.maskOf(r.hidden); r.mask.Empty() {
		return nil
	}
	if encoding := r.in.Header.Get("Grpc-Encoding"); encoding != "" && encoding != "identity" {
		return allow.Denyf(allow.BadRequest,
			"gRPC servers answer a compressed call in kind, and answers from %s must be searched for secrets. "+
				"Turn compression off.", r.name())
	}
	for _, name := range unsearchable {
		r.set[name] = nil
	}
	r.set.Set("Accept-Encoding", "identity")
	return nil
}

// maskOf returns a mask for the texts. It reuses the connection's last mask if it can, since most requests hide the
// same texts.
func (i *inspector) maskOf(texts []mask.Spelling) *mask.Mask {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.lastMask == nil || !slices.Equal(texts, i.lastHidden) {
		i.lastMask, i.lastHidden = mask.New(texts...), texts
	}
	return i.lastMask
}

// clean hides the secrets in an answer, or refuses one that cannot be searched.
func (r *request) clean(response *http.Response) error {
	upgraded := response.StatusCode == http.StatusSwitchingProtocols
	if upgraded && !strings.EqualFold(response.Header.Get("Upgrade"), "websocket") {
		return r.unreadable("in a protocol other than WebSocket")
	}
	if r.mask.Empty() {
		return nil
	}
	r.mask.Header(response.Header)
	r.mask.Header(response.Trailer)
	if upgraded {
		response.Status = ""
		return r.cleanWebSocket(response)
	}
	if response.Body == http.NoBody || response.ContentLength == 0 || r.in.Method == http.MethodHead {
		// The size of a compressed echo would tell whether a guess in the request matches the value.
		if response.Header.Get("Content-Encoding") != "" {
			response.Header.Del("Content-Length")
		}
		return nil
	}
	body, err := r.decoded(response)
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusOK && hasEnvelopes(r.in.Header) && hasEnvelopes(response.Header) {
		body = r.mask.Messages(body)
	} else {
		body = r.mask.Reader(body, response.ContentLength)
	}
	response.Body = &cleanBody{body, response.Body, func() { r.mask.Header(response.Trailer) }}
	return nil
}

// decoded returns the body in a form that can be searched, or a denial. It unpacks gzip, which object stores send
// unasked for files that were stored compressed.
func (r *request) decoded(response *http.Response) (io.Reader, error) {
	if response.StatusCode == http.StatusPartialContent {
		return nil, r.unreadable("with only a part")
	}
	for _, charset := range charsetParameter.FindAllStringSubmatch(strings.Join(response.Header.Values("Content-Type"), ","), -1) {
		if !likeASCII.MatchString(charset[1]) {
			return nil, r.unreadable("in a character set other than UTF-8")
		}
	}
	switch strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")) {
	case "", "identity":
		return response.Body, nil
	case "gzip", "x-gzip":
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
		response.ContentLength = -1
		return gzip.NewReader(response.Body)
	default:
		return nil, r.unreadable("in an encoding other than gzip")
	}
}

func (r *request) cleanWebSocket(response *http.Response) error {
	conn, ok := response.Body.(io.ReadWriteCloser)
	if !ok || len(response.Header["Sec-Websocket-Extensions"]) > 0 {
		return r.unreadable("with a WebSocket extension")
	}
	response.Body = struct {
		io.Reader
		io.WriteCloser
	}{r.mask.WebSocket(conn), conn}
	return nil
}

func (r *request) unreadable(how string) error {
	return allow.Denyf(allow.UnreadableAnswer,
		"%s answered %s, which egress did not ask for and cannot read. The request was sent.", r.name(), how)
}

// hasEnvelopes reports whether a body consists of length-prefixed messages, as in gRPC.
func hasEnvelopes(header http.Header) bool {
	kind, _, _ := strings.Cut(header.Get("Content-Type"), "+")
	return slices.Contains([]string{"application/grpc", "application/grpc-web", "application/connect"}, kind)
}

// cleanBody masks the trailers when it is closed. ReverseProxy closes the body before it reads them.
type cleanBody struct {
	io.Reader
	original io.Closer
	closed   func()
}

func (b *cleanBody) Close() error {
	defer b.closed()
	return b.original.Close()
}
