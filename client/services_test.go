package client

import (
	"strings"
	"testing"
)

func TestServiceNamesAreToldFromDomains(t *testing.T) {
	for host, want := range map[string]string{
		"git.tools.svc.corp.internal": "tools/git", "Git.Tools.svc.corp.internal.": "tools/git", "git.tools.svc": "tools/git",
		"example.org": "domain", "git.tools.svc.example.com": "domain", "git.tools.svc.notcorp.internal": "domain",
		"*.tools.svc.corp.internal": "refused", "db-0.db.tools.svc.corp.internal": "refused", "tools.svc": "refused",
		"10-0-0-1.tools.pod.corp.internal": "refused", "http://git.tools.svc": "refused", ".tools.svc": "refused",
	} {
		got := "domain"
		if service, err := parseServiceName(host, "corp.internal"); err != nil {
			got = "refused"
		} else if service != nil {
			got = service.Namespace + "/" + service.Name
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}

func FuzzServiceName(f *testing.F) {
	f.Add("git.tools.svc.cluster.local.")
	f.Fuzz(func(t *testing.T, host string) {
		service, _ := parseServiceName(host, "cluster.local")
		if service != nil && !strings.HasPrefix(strings.ToLower(host), service.Name+"."+service.Namespace+".svc") {
			t.Errorf("%q became %+v", host, service)
		}
	})
}
