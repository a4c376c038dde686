package bucket

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const keySuffix = ".v1.tar.zst.age"

var (
	// keyPart fits namespaces and UIDs.
	keyPart    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]*$`)
	prefixPart = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._=-]*$`)
)

func parsePrefix(text string) (string, error) {
	prefix := strings.Trim(text, "/")
	if prefix == "" {
		return "", nil
	}
	for part := range strings.SplitSeq(prefix, "/") {
		if !prefixPart.MatchString(part) {
			return "", fmt.Errorf("the snapshot store's prefix %q is invalid; use plain folder names, like paddock/prod", text)
		}
	}
	return prefix + "/", nil
}

func (b *Bucket) key(id snapshotdir.Identity) (string, error) {
	if !keyPart.MatchString(id.Namespace) || !keyPart.MatchString(id.UID) {
		return "", fmt.Errorf("namespace %q and UID %q can't name a stored snapshot; both need letters, digits and dashes only",
			id.Namespace, id.UID)
	}
	return b.prefix + id.Namespace + "/" + id.UID + keySuffix, nil
}

func (b *Bucket) parseKey(key string) (namespace, uid string, ok bool) {
	rest, hasPrefix := strings.CutPrefix(key, b.prefix)
	rest, hasSuffix := strings.CutSuffix(rest, keySuffix)
	namespace, uid, _ = strings.Cut(rest, "/")
	return namespace, uid, hasPrefix && hasSuffix && keyPart.MatchString(namespace) && keyPart.MatchString(uid)
}
