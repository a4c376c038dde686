// Package buildwire defines how the files for a build's COPY steps are uploaded: from a client to the router, and from
// the router to the builder.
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

	// Audience is the audience of the token with which the router authenticates to the builder.
	Audience = "paddock.dev/builder"

	// PlatformPrefix, followed by OS, ARCH, PLATFORM or VARIANT, names a variable that can be used in a step's
	// arguments.
	PlatformPrefix = "PADDOCK_BUILD_"

	// Off is the error message for a build request when Paddock is installed without the builder.
	Off = "template builds are off in this cluster; an operator turns them on by setting the chart's global.builds.registry"
)

// Presence says whether an archive has been uploaded.
type Presence struct {
	Present bool `json:"present"`
}

// NoHash is a well-formed hash that no archive has. A client looks it up to learn whether its namespace can build at
// all.
var NoHash = strings.Repeat("0", 64)

var validHash = regexp.MustCompile(`^[0-9a-f]{64}$`)

// IsHash reports whether a text can name an archive.
func IsHash(text string) bool { return validHash.MatchString(text) }

// Literal quotes text as an argument of a build step, so that nothing in it is expanded.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Title turns a step's text into a title: one line of at most 120 characters.
func Title(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > 120 {
		return string(runes[:119]) + "…"
	}
	return string(runes)
}
