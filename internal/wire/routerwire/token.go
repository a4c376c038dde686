package routerwire

import "time"

const (
	// TokenPath takes a POST that names no sandbox in its headers, and answers with a Token.
	TokenPath = "/v1/tokens"
	// TokenPrefix starts a scoped token.
	TokenPrefix = "paddock-scoped."

	// DefaultTokenLifetime applies when TokenParamSeconds is left out.
	DefaultTokenLifetime = 15 * time.Minute
	// DefaultLinkLifetime is what clients ask for by default for a preview's link.
	DefaultLinkLifetime = time.Hour
	// MaxTokenLifetime is the most that TokenParamSeconds may ask for.
	MaxTokenLifetime = 12 * time.Hour
)

// The query parameters of TokenPath.
const (
	TokenParamNamespace = "namespace"
	TokenParamSandbox   = "sandbox"
	TokenParamSeconds   = "seconds"
	TokenParamPort      = "port"
)

// NoPreviews explains why a token for a port has come with no Link.
const NoPreviews = "this cluster serves no previews; an operator must set the chart value router.previews.domain"

// Token is a bearer token that reaches one sandbox.
type Token struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
	// Port, unless 0, is the only one that the token reaches. Link then opens it in a browser, if the cluster serves
	// previews.
	Port uint16 `json:"port,omitempty"`
	Link string `json:"link,omitempty"`
}
