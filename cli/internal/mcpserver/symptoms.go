package mcpserver

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	hostName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,252}$`)

	// refusal matches what programs print when the proxy refuses them, or when a lookup finds nothing.
	refusal = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`This sandbox may (not )?reach `,                               // the proxy's own words
		`CONNECT tunnel failed, response 403|code 403 from proxy`,      // curl and git
		`Tunnel connection failed: 403|ProxyError: 403`,                // Python
		`Proxy response \(403\)|403 Forbidden - [A-Z]+ http`,           // Node and npm
		`"https://[^"]*": Forbidden|Proxy tunneling failed: Forbidden`, // Go and wget
		`Could not resolve host|Name or service not known|failure in name resolution|ENOTFOUND|EAI_AGAIN|no such host`,
	}, "|"))

	// namedHost finds a host, and perhaps its port, in a URL or in the usual words of an error.
	namedHost = regexp.MustCompile(`(?:\b[a-z]+://(?:[^\s/@]*@)?|sandbox may (?:not )?reach |resolve host(?:name|:) |ENOTFOUND |EAI_AGAIN |lookup |host=')` +
		`([A-Za-z0-9_.-]+)(?:(?::|', port=|, but not on port )(\d{1,5})\b)?`)
)

// mayBeRefusal reports whether output hints at a blocked request. It decides whether to fetch the sandbox's denied
// hosts after a command that did not fail.
func mayBeRefusal(output string) bool {
	return strings.Contains(output, "403") || strings.Contains(output, "Forbidden") || refusal.MatchString(output)
}

// suspects reports whether a command's output shows a blocked request, and guesses the hosts. It takes them from the
// error lines. Only if those name none does it use the command line, which may also name hosts that are allowed.
func suspects(o outcome) (blocks []block, refused bool) {
	for line := range strings.Lines(o.output) {
		if refusal.MatchString(line) {
			blocks, refused = addNamedHosts(blocks, line), true
		}
	}
	if refused && len(blocks) == 0 {
		blocks = addNamedHosts(nil, o.command)
	}
	return blocks, refused
}

func addNamedHosts(blocks []block, text string) []block {
	for _, match := range namedHost.FindAllStringSubmatch(text, -1) {
		port, err := strconv.ParseUint(match[2], 10, 16)
		if err != nil {
			port = 0
		}
		if host := match[1]; host != "localhost" && !strings.HasPrefix(host, "127.") {
			blocks = addBlock(blocks, block{host: host, port: int(port)})
		}
	}
	return blocks
}
