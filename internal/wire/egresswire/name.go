package egresswire

import "strings"

const (
	maxName  = 253
	maxLabel = 63
)

// CanonicalName returns a host name in lower case with no trailing dot, or false if name is not a valid host name. It
// accepts only ASCII, because Unicode case folding would turn look-alikes such as the Kelvin sign into ASCII letters.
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

// Parent returns a name without its first label, or "" if it has only one label.
func Parent(name string) string {
	_, rest, _ := strings.Cut(name, ".")
	return rest
}

// Covers reports whether pattern matches every host that name does. Each is a canonical name or a wildcard, and a
// wildcard matches exactly one label.
func Covers(pattern, name string) bool {
	return pattern == name || pattern == "*."+Parent(name)
}
