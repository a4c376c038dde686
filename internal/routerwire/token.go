package routerwire

import "time"

const (
	// TokenPath takes a POST that names no sandbox in its headers, and answers with a Token.
	TokenPath = "/v1/tokens"
	// TokenPrefix starts a scoped token.
	TokenPrefix = "paddock-scoped."

	// DefaultTokenLifetime applies when TokenParamSeconds is left out.
	DefaultTokenLifetime = 15 * time.Minute
	// MaxTokenLifetime is the most that TokenParamSeconds may ask for.
	MaxTokenLifetime = 12 * time.Hour
)

// The query parameters of TokenPath.
const (
	TokenParamNamespace = "namespace"
	TokenParamSandbox   = "sandbox"
	TokenParamSeconds   = "seconds"
)

// Token is a bearer token that reaches one sandbox.
type Token struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}
