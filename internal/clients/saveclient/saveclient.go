// Package saveclient calls a guest's save port, for the controller and for node agents. The guest runs as the same user
// as the sandbox's untrusted code, so none of its responses are trusted.
package saveclient

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/internal/runtime/stall"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
)

const (
	maxAnswerBytes = 16 << 10
	// patience is how long a guest may send nothing before the call fails. The longest normal silence is on StartPath,
	// which does not respond until the fence check has finished.
	patience = 3 * time.Minute
)

// Guest is the guest of one pod.
type Guest struct {
	Address netip.AddrPort
	PodUID  string
	// Certificate is the caller's client certificate.
	Certificate tls.Certificate
}

// At returns the guest of the pod with this UID and IP address.
func At(podUID, podIP string, certificate tls.Certificate) (Guest, error) {
	address, err := netip.ParseAddr(podIP)
	if err != nil {
		return Guest{}, errors.New("the pod has no address")
	}
	return Guest{netip.AddrPortFrom(address, guestwire.SavePort), podUID, certificate}, nil
}

// Refusal is a guest's answer other than 200.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("the guest answered %d: %.300q", r.Status, r.Message)
}

// Call sends one request, and returns the response body if the status is 200. As long as the guest keeps sending, only
// ctx limits how long the call takes.
func (g Guest) Call(ctx context.Context, method, path string, query url.Values, body io.Reader) (*Answer, error) {
	target := url.URL{Scheme: "https", Host: g.Address.String(), Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, err
	}
	// Use the transport directly, because an http.Client would follow a redirect, by which the guest could send the
	// caller elsewhere.
	transport := &http.Transport{
		DialContext: stall.Dialer(patience), TLSHandshakeTimeout: 20 * time.Second,
		TLSClientConfig: g.tlsConfig(), DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxAnswerBytes,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return &Answer{response.Body, response}, nil
	}
	defer response.Body.Close()
	var refusal guestwire.Error
	// The status is enough without it.
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&refusal)
	return nil, &Refusal{response.StatusCode, refusal.Message}
}

// Answer is the body of a successful response. Reading it ends with an error if the guest could not finish sending it.
type Answer struct {
	io.ReadCloser
	response *http.Response
}

// Skipped describes the files that an archive lacks, once it has been read to its end.
func (s *Answer) Skipped() string {
	skipped, _ := strconv.Unquote(s.response.Trailer.Get(guestwire.TrailerSkipped)) // Absent means none.
	return skipped
}

func (s *Answer) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if quoted := s.response.Trailer.Get(guestwire.TrailerError); quoted != "" {
		cause, _ := strconv.Unquote(quoted)
		return n, fmt.Errorf("the guest could not finish: %.400q", cause)
	}
	return n, err
}

// tlsConfig checks that the address still belongs to the pod, because pod addresses are reused. Another sandbox cannot
// impersonate this one, because it is never told this pod's UID.
func (g Guest) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{g.Certificate},
		InsecureSkipVerify: true, //nolint:gosec // The certificate is self-signed, and VerifyConnection checks its name.
		VerifyConnection: func(state tls.ConnectionState) error {
			if nodecert.NameOf(&state) != g.PodUID {
				return errors.New("another pod has the address now")
			}
			return nil
		},
	}
}

// Post makes one of the calls that have neither a body nor an answer.
func (g Guest) Post(ctx context.Context, path string) error { return g.post(ctx, path, nil) }

// Freeze stops the sandbox's processes. With lastChance, it succeeds even if some of them cannot be stopped.
func (g Guest) Freeze(ctx context.Context, lastChance bool) error {
	return g.post(ctx, guestwire.FreezePath, url.Values{guestwire.LastChanceParam: {strconv.FormatBool(lastChance)}})
}

// Archive asks a frozen guest for the archive of the kept folder that has this key.
func (g Guest) Archive(ctx context.Context, key string, lastChance bool) (*Answer, error) {
	query := url.Values{guestwire.KeyParam: {key}, guestwire.LastChanceParam: {strconv.FormatBool(lastChance)}}
	return g.Call(ctx, http.MethodGet, guestwire.KeptPath, query, nil)
}

func (g Guest) post(ctx context.Context, path string, query url.Values) error {
	body, err := g.Call(ctx, http.MethodPost, path, query, nil)
	if err != nil {
		return err
	}
	return body.Close()
}

// Activity asks what the sandbox is doing.
func (g Guest) Activity(ctx context.Context) (guestwire.Activity, error) { return g.activity(ctx, nil) }

// Processes is a faster form of Activity that skips the search for files outside the kept folders.
func (g Guest) Processes(ctx context.Context) (guestwire.Activity, error) {
	return g.activity(ctx, url.Values{guestwire.ProcessesOnlyParam: {"true"}})
}

func (g Guest) activity(ctx context.Context, query url.Values) (activity guestwire.Activity, err error) {
	body, err := g.Call(ctx, http.MethodGet, guestwire.ActivityPath, query, nil)
	if err != nil {
		return activity, err
	}
	defer body.Close()
	err = json.NewDecoder(io.LimitReader(body, maxAnswerBytes)).Decode(&activity)
	return activity, err
}
