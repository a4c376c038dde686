// Package naming derives labels and names that are valid however long their source is.
package naming

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Hash is agent-sandbox's label value for a name. It collides; see Digest.
func Hash(name string) string {
	h := fnv.New32a()
	h.Write([]byte(name))
	return fmt.Sprintf("%08x", h.Sum32())
}

// Digest is a label value that is safe to treat as unique.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// WithSuffix returns name+suffix, shortened around a digest if it is too long for an object's name.
func WithSuffix(name, suffix string) string {
	if len(name)+len(suffix) <= validation.DNS1123SubdomainMaxLength {
		return name + suffix
	}
	tail := "-" + Digest(name) + suffix
	return strings.TrimRight(name[:validation.DNS1123SubdomainMaxLength-len(tail)], ".") + tail
}

// Member returns a new name for a pool member. It is a DNS label, as the router requires.
func Member(pool string) string {
	const random = 5
	prefix := strings.ReplaceAll(pool, ".", "-")
	prefix = prefix[:min(len(prefix), validation.DNS1123LabelMaxLength-random-1)]
	return prefix + "-" + rand.String(random)
}
