package api

import "strings"

// IsReserved reports whether a label's or an annotation's key belongs to Paddock or to agent-sandbox.
func IsReserved(key string) bool {
	return strings.HasPrefix(key, PaddockPrefix) || strings.HasPrefix(key, UpstreamPrefix)
}
