// Package apikey generates and parses the keys of the sandbox API.
//
// A key contains a digest of its namespace's name. Otherwise, anyone who had seen a key's hash could put it in a
// SandboxKey in their own namespace, and the key's sandboxes would then be created where that person can read them.
package apikey

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Prefix starts every key. E2B's SDKs insist on it, and on lower-case hex after it.
const Prefix = "e2b_"

const namespaceDigits, secretBytes = 24, 24

// New returns a key for a namespace.
func New(namespace string) string {
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret) // It never fails.
	return Prefix + Hash(namespace)[:namespaceDigits] + hex.EncodeToString(secret)
}

// Hash is what a SandboxKey holds. A key is too random to guess, so it needs no salt or slow hash.
func Hash(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

// Index returns the lookup key of the SandboxKey that has this namespace and hash.
func Index(namespace, hash string) string { return Hash(namespace)[:namespaceDigits] + hash }

// IndexOf returns the Index of the only SandboxKey that a key can belong to, or "" if it is not a key.
func IndexOf(key string) string {
	digits, ok := strings.CutPrefix(key, Prefix)
	if !ok || len(digits) != namespaceDigits+2*secretBytes {
		return ""
	}
	return digits[:namespaceDigits] + Hash(key)
}
