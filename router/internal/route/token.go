package route

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// TokenRequest asks for a scoped token. Like a Route, it is well formed but has not been authorised.
type TokenRequest struct {
	Namespace, Name string
	Lifetime        time.Duration
	// Port is 0 for a token that reaches the whole sandbox.
	Port uint16
}

// IsOwn reports whether r asks for one of the router's own paths. If r names a sandbox, every path belongs to the
// sandbox.
func IsOwn(r *http.Request, path string) bool {
	return r.URL.Path == path && r.Header.Get(headerID) == ""
}

// ParseTokenRequest reads a request for routerwire.TokenPath.
func ParseTokenRequest(r *http.Request) (TokenRequest, error) {
	if r.Method != http.MethodPost {
		return TokenRequest{}, badRequest("ask for a token with POST")
	}
	query := r.URL.Query()
	asked := TokenRequest{
		Namespace: cmp.Or(query.Get(routerwire.TokenParamNamespace), routerwire.DefaultNamespace),
		Name:      query.Get(routerwire.TokenParamSandbox),
		Lifetime:  routerwire.DefaultTokenLifetime,
		Port:      parsePort(query.Get(routerwire.TokenParamPort)),
	}
	switch {
	case !isDNSLabel(asked.Name):
		return TokenRequest{}, badRequest(labelRule, "the parameter "+routerwire.TokenParamSandbox)
	case !isDNSLabel(asked.Namespace):
		return TokenRequest{}, badRequest(labelRule, "the parameter "+routerwire.TokenParamNamespace)
	case asked.Port == 0 && query.Has(routerwire.TokenParamPort):
		return TokenRequest{}, badRequest("the parameter %s must be a number from 1 to 65535", routerwire.TokenParamPort)
	case !query.Has(routerwire.TokenParamSeconds):
		return asked, nil
	}
	const most = int(routerwire.MaxTokenLifetime / time.Second)
	seconds, err := strconv.Atoi(query.Get(routerwire.TokenParamSeconds))
	if err != nil || seconds < 1 || seconds > most {
		return TokenRequest{}, badRequest(
			"the parameter %s must be a whole number from 1 to %d", routerwire.TokenParamSeconds, most)
	}
	asked.Lifetime = time.Duration(seconds) * time.Second
	return asked, nil
}
