package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyTheUsersOwnTabGetsIn(t *testing.T) {
	u := newUser(t)
	_, page := u.claim("box", nil)
	link := must(url.Parse(u.console.Link()))
	origin, remove := "http://"+link.Host, link.String()+page+"/delete?confirmed=yes"
	navigation := map[string]string{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
	for name, c := range map[string]struct {
		method, address string
		header          map[string]string
		want            int
	}{
		"the link":                     {"GET", link.String(), nil, 200},
		"the link without its slash":   {"GET", strings.TrimSuffix(link.String(), "/"), nil, 200},
		"the link from a web terminal": {"GET", link.String(), navigation, 200},
		"the name localhost":           {"GET", link.String(), map[string]string{"Host": "localhost:" + link.Port()}, 200},
		"no token":                     {"GET", origin + "/sandboxes", nil, 403},
		"a wrong token":                {"GET", origin + "/" + strings.Repeat("A", 26) + "/", nil, 403},
		"another host name":            {"GET", link.String(), map[string]string{"Host": "rebound.test:" + link.Port()}, 403},
		"a terminal from another site": {"GET", link.String() + page + "/terminal", navigation, 403},
		"a post from another port":     {"POST", remove, map[string]string{"Sec-Fetch-Site": "same-site"}, 403},
		"a post from another origin":   {"POST", remove, map[string]string{"Origin": "http://127.0.0.1:1"}, 403},
		"a post from no origin":        {"POST", remove, map[string]string{"Origin": "null"}, 403},
		"an action by GET":             {"GET", remove, nil, 404},
	} {
		request := must(http.NewRequest(c.method, c.address, nil))
		for key, value := range c.header {
			request.Header.Set(key, value)
		}
		request.Host = request.Header.Get("Host")
		if status, _ := read(http.DefaultClient.Do(request)); status != c.want {
			t.Errorf("%s got %d, not %d", name, status, c.want)
		}
	}
	if len(u.stand.Claims(t)) != 1 {
		t.Error("the claim was deleted")
	}
}

func TestOnlyTheTerminalMayHaveInlineStyles(t *testing.T) {
	u := newUser(t)
	_, page := u.claim("box", nil)
	for path, want := range map[string]bool{"": false, page + "/files": false, page + "/terminal": true} {
		response := must(http.Get(u.console.Link() + path))
		policy := response.Header.Get("Content-Security-Policy")
		if read(response, nil); !strings.Contains(policy, "script-src 'self';") || strings.Contains(policy, "unsafe") != want {
			t.Errorf("%q has the policy %q", path, policy)
		}
	}
}
