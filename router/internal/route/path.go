package route

import (
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// rawTarget returns the path and query as they were on the wire. r.URL would
// not do: it re-encodes some paths.
func rawTarget(r *http.Request) (string, error) {
	target := r.RequestURI
	if _, rest, ok := strings.Cut(target, "://"); ok && r.URL.IsAbs() && r.URL.Host != "" {
		target = "/"
		if i := strings.IndexAny(rest, "/?"); i >= 0 {
			target += strings.TrimPrefix(rest[i:], "/")
		}
	}
	if r.Method == http.MethodConnect || !strings.HasPrefix(target, "/") {
		return "", badRequest("the router forwards requests for a path; it opens no tunnels but WebSockets")
	}
	// HTTP/2 lets a space through, which would split an HTTP/1 request line.
	if strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c == 0x7f }) {
		return "", badRequest("percent-encode spaces and control characters in the path and query")
	}
	return target, nil
}

func (p Parser) fromPath(target string) (Route, error) {
	if p.PathPrefix == "" {
		return Route{}, badRequest("name a sandbox in the %s header", routerwire.HeaderID)
	}
	path, _, _ := strings.Cut(target, "?")
	rest, ok := strings.CutPrefix(path, p.PathPrefix+"/")
	parts := strings.SplitN(rest, "/", 4)
	if !ok || len(parts) < 3 {
		return Route{}, badRequest("name a sandbox in the %s header, or use a path like %s/<namespace>/<id>/<port>/",
			routerwire.HeaderID, p.PathPrefix)
	}
	route := Route{Namespace: parts[0], Name: parts[1], Port: parsePort(parts[2]), Target: "/"}
	// Browsers use this form, and no client of sandboxd does.
	route.OwnServer = route.Port != routerwire.DefaultPort
	if len(parts) == 4 {
		route.Target += parts[3]
	}
	route.Target += target[len(path):]
	return route, route.check("the namespace in the path", "the id in the path", "the port in the path")
}
