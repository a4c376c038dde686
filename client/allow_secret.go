package client

import (
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// addSecret gives a domain's entry a secret. One that the policy has for that domain already keeps its entry, with its
// path rules, so that storing a new value never widens it.
func addSecret(rule v1alpha1.DomainRule, secret v1alpha1.SecretRule, onRequest bool) egressEdit {
	return func(egress *v1alpha1.Egress) bool {
		lists := [][]v1alpha1.DomainRule{egress.Domains}
		if onRequest { // Otherwise an entry that only offers it is not enough.
			lists = append(lists, egress.OnRequest.Domains)
		}
		found, changed := false, false
		for _, list := range lists {
			for _, old := range list {
				i := slices.IndexFunc(old.Secrets, func(s v1alpha1.SecretRule) bool { return s.Name == secret.Name })
				if i < 0 || !strings.EqualFold(strings.TrimSuffix(old.Name, "."), rule.Name) || !hasPorts(old, rule.Ports) {
					continue
				}
				if found = true; secret.Env != "" && old.Secrets[i].Env != secret.Env {
					old.Secrets[i].Env, changed = secret.Env, true
				}
			}
		}
		if rule.Secrets = []v1alpha1.SecretRule{secret}; !found && onRequest {
			egress.OnRequest.Domains = append(egress.OnRequest.Domains, rule)
		} else if !found {
			egress.Domains = append(egress.Domains, rule)
		}
		return changed || !found
	}
}

func hasPorts(rule v1alpha1.DomainRule, ports []v1alpha1.Port) bool {
	if len(rule.Ports) == 0 {
		rule.Ports = []v1alpha1.Port{80, 443}
	}
	return !slices.ContainsFunc(ports, func(port v1alpha1.Port) bool { return !slices.Contains(rule.Ports, port) })
}
