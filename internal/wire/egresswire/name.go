package egresswire

import "strings"

const (
	maxName  = 253
	maxLabel = 63
)

// CanonicalName returns a host name in lower case with no trailing dot, or false if it is not one.
// It knows only ASCII: Unicode's case folding would turn the Kelvin sign into a k.
func CanonicalName(name string) (string, bool) {
	name = strings.TrimSuffix(name, ".")
	if len(name) > maxName {
		return "", false
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabel || strings.ContainsFunc(label, foreign) {
			return "", false
		}
	}
	return strings.ToLower(name), true
}

func foreign(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_", r)
}

// Parent returns a name less its first label, or "" if it has no other.
func Parent(name string) string {
	_, rest, _ := strings.Cut(name, ".")
	return rest
}

// Covers reports whether a canonical name or wildcard stands for all that another does.
func Covers(pattern, name string) bool {
	return pattern == name || pattern == "*."+Parent(name)
}
