// Package buildwire is how the files that a build copies reach the builder: from a client to the router, and on from there.
package buildwire

import (
	"regexp"
	"strings"
)

const (
	// FilesPath, on the router and on the builder, takes a PUT of a tar archive, which may be gzipped, and a GET that
	// answers with a Presence. The query has NamespaceParam and HashParam.
	FilesPath                 = "/v1/build-files"
	NamespaceParam, HashParam = "namespace", "hash"

	// Audience is that of the token by which the builder knows the router.
	Audience = "paddock.dev/builder"

	// PlatformPrefix, followed by OS, ARCH, PLATFORM or VARIANT, names a variable that a step's words can use.
	PlatformPrefix = "PADDOCK_BUILD_"

	// Off is the refusal of a release that has no builder.
	Off = "template builds are off in this cluster; an operator turns them on by setting the chart's global.builds.registry"
)

// Presence says whether an archive has been uploaded.
type Presence struct {
	Present bool `json:"present"`
}

// NoHash names no archive. Asking for it shows whether a namespace can build at all.
var NoHash = strings.Repeat("0", 64)

var validHash = regexp.MustCompile(`^[0-9a-f]{64}$`)

// IsHash reports whether a text can name an archive.
func IsHash(text string) bool { return validHash.MatchString(text) }

// Literal returns the word of a step that stands for exactly this text.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Title makes a step's text fit its title.
func Title(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > 120 {
		return string(runes[:119]) + "…"
	}
	return string(runes)
}
