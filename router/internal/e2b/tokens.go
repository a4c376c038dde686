package e2b

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
)

// seal returns an HMAC of the parts, which only the routers can compute. Only the last part may come from a caller,
// since a caller could put the separator in it.
func seal(secret []byte, parts ...string) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(mac.Sum(nil))
}

// tokenKind is what a token opens.
type tokenKind string

const (
	// accessToken reaches everything in the sandbox.
	accessToken tokenKind = "access"
	// trafficToken reaches the user's own servers, and runs no code.
	trafficToken tokenKind = "traffic"
	// uploadToken stores the files of a build's step, and volumeToken reaches a volume's files.
	uploadToken tokenKind = "upload"
	volumeToken tokenKind = "volume"
)

// tokenIn returns the token of a call for which E2B's SDKs send one in place of the key. For other calls the kind is empty.
func tokenIn(c *call) (tokenKind, string) {
	switch {
	case strings.Contains(c.Pattern, uploadsPath):
		return uploadToken, c.URL.Query().Get("token")
	case strings.Contains(c.Pattern, volumeFilesPath):
		return volumeToken, strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")
	}
	return "", ""
}

// of returns a token for one sandbox, which is valid for as long as its API key. It stays the same across pauses,
// because E2B's SDKs keep the first token. An underscore is a safe separator, since Kubernetes names have none.
func (kind tokenKind) of(secret []byte, key *v1alpha1.SandboxKey, id string) string {
	return key.Namespace + "_" + key.Name + "_" + seal(secret, string(kind), string(key.UID), key.Spec.Hash, id)
}

// keyVersion changes if a key is replaced, or given a new hash.
func keyVersion(key *v1alpha1.SandboxKey) string {
	return apikey.Hash(string(key.UID) + key.Spec.Hash)[:20]
}

// byToken checks a token before any sandbox is looked for, so that a stranger learns nothing of which exist.
func (a *API) byToken(secret []byte, kind tokenKind, token, id string) (*v1alpha1.SandboxKey, error) {
	if parts := strings.Split(token, "_"); len(parts) == 3 {
		if key := a.keys.Named(parts[0], parts[1]); key != nil && hmac.Equal([]byte(token), []byte(kind.of(secret, key, id))) {
			return key, nil
		}
	}
	if kind == uploadToken || kind == volumeToken {
		return nil, refusal(http.StatusUnauthorized,
			"the %s token is wrong, or its API key has been revoked; ask for it again", kind)
	}
	return nil, refusal(http.StatusUnauthorized,
		"the %s token is not this sandbox's, or its API key has been revoked; connect to the sandbox again", kind)
}

// maxLinkBytes limits a signed link's size, because an unauthenticated link is hashed once for each sandbox.
const maxLinkBytes = 1024

// link is a signed URL for one file.
type link struct{ path, operation, user, signature, expiry string }

func linkOf(r *http.Request) (link, error) {
	q := r.URL.Query()
	// Base64's plus sign becomes a space if a link is passed on without its escapes.
	l := link{
		path: q.Get("path"), operation: "read", user: q.Get("username"),
		signature: strings.ReplaceAll(q.Get("signature"), " ", "+"), expiry: q.Get("signature_expiration"),
	}
	if r.Method == http.MethodPost {
		l.operation = "write"
	} else if r.Method != http.MethodGet {
		return l, refusal(http.StatusMethodNotAllowed, "a signed link takes GET or POST")
	}
	// The parts of a signature are joined by colons, so one in the user could pass for a part of the path.
	if len(q["path"]) > 1 || len(q["username"]) > 1 || strings.Contains(l.user, ":") {
		return l, badRequest("a signed link has one path, and at most one username with no colon")
	}
	if len(l.path)+len(l.user)+len(l.expiry) > maxLinkBytes {
		return l, badRequest("a signed link's path may have about %d bytes", maxLinkBytes)
	}
	if seconds, err := strconv.ParseInt(l.expiry, 10, 64); l.expiry != "" && (err != nil || time.Now().Unix() > seconds) {
		return l, refusal(http.StatusUnauthorized, "signature is already expired")
	}
	return l, nil
}

func (l link) signedBy(token string) bool {
	text := strings.Join([]string{l.path, l.operation, l.user, token}, ":")
	if l.expiry != "" {
		text += ":" + l.expiry
	}
	sum := sha256.Sum256([]byte(text))
	return hmac.Equal([]byte(l.signature), []byte("v1_"+base64.RawStdEncoding.EncodeToString(sum[:])))
}

// byLink tries each sandbox's tokens, because E2B's SDKs name no sandbox in a link for a single host name.
// onlyID, unless empty, is the sandbox that the link's host names.
func (a *API) byLink(secret []byte, r *http.Request, onlyID string) (*v1alpha1.SandboxKey, string, error) {
	l, err := linkOf(r)
	if err != nil {
		return nil, "", err
	}
	if peer, _ := netip.ParseAddrPort(r.RemoteAddr); !a.links.Allow(peer.Addr().String()) {
		return nil, "", refusal(http.StatusTooManyRequests, "too many signed links at once; try again in a second")
	}
	keysIn := map[string][]*v1alpha1.SandboxKey{}
	for _, object := range a.claims.informer.GetStore().List() {
		claim := object.(*extensions.SandboxClaim)
		if onlyID != "" && onlyID != idOf(claim) {
			continue
		}
		if keysIn[claim.Namespace] == nil {
			keysIn[claim.Namespace] = a.keys.In(claim.Namespace)
		}
		for _, key := range keysIn[claim.Namespace] {
			if !key.Expired() && l.signedBy(accessToken.of(secret, key, idOf(claim))) {
				return key, idOf(claim), nil
			}
		}
	}
	return nil, "", refusal(http.StatusUnauthorized, "the link's signature is wrong, or its sandbox or its API key is gone")
}
