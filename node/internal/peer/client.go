package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/runtime/stall"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
	"github.com/paddock-sandbox/paddock/node/internal/advert"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const maxAnswerBytes = 4 << 10

// Holder is the agent of the node that keeps a snapshot.
type Holder struct {
	Node    string
	Address netip.AddrPort
	// Credentials are the caller's own.
	Credentials *advert.Credentials
}

// Get fetches a copy into the new folder dir, and leaves nothing there on failure.
// The error is snapshotdir.ErrCorrupt if the holder has no intact copy of at most maxBytes. Any other is worth a retry.
func (h Holder) Get(ctx context.Context, wanted Request, dir string, maxBytes int64) error {
	target := url.URL{Scheme: "https", Host: h.Address.String(), Path: snapshotPath, RawQuery: wanted.query()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DialContext: stall.Dialer(patience), TLSClientConfig: h.tlsConfig(), TLSHandshakeTimeout: 10 * time.Second,
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxAnswerBytes,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		if err = snapshotdir.Unpack(ctx, response.Body, dir, maxBytes, wanted.Part); errors.Is(err, fs.ErrNotExist) {
			return errors.New(err.Error()) // Something vanished from this disk, not from the holder's.
		}
		return err
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // The status is enough without it.
	message := strings.TrimPrefix(strings.TrimSpace(string(text)), snapshotdir.ErrCorrupt.Error()+": ")
	if response.StatusCode == http.StatusGone {
		return fmt.Errorf("%w: %.300s", snapshotdir.ErrCorrupt, message)
	}
	return fmt.Errorf("its agent answered %d: %.300s", response.StatusCode, message)
}

func (h Holder) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: nodecert.PeerServerName,
		Certificates: []tls.Certificate{h.Credentials.Certificate}, RootCAs: h.Credentials.Authority,
		VerifyConnection: func(state tls.ConnectionState) error {
			if nodecert.NameOf(&state) != h.Node {
				return errors.New("another node's agent has the address now")
			}
			return nil
		},
	}
}
