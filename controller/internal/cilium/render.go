package cilium

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	ciliumv2 "github.com/cilium/cilium/pkg/k8s/apis/cilium.io/v2"
	slimv1 "github.com/cilium/cilium/pkg/k8s/slim/k8s/apis/meta/v1"
	ciliumapi "github.com/cilium/cilium/pkg/policy/api"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	// namePrefix and the fence label name a policy.
	namePrefix = "paddock-"
	dnsPort    = 53
	// maxPorts is how many ports Cilium takes in one list.
	maxPorts = 40
)

// clusterDNS selects the cluster's resolvers, and the node caches that a local redirect policy may send lookups to.
var clusterDNS = []ciliumapi.EndpointSelector{
	selector(map[string]string{"k8s:io.kubernetes.pod.namespace": "kube-system", "k8s:k8s-app": "kube-dns"}),
	selector(map[string]string{"k8s:io.kubernetes.pod.namespace": "kube-system", "k8s:k8s-app": "node-local-dns"}),
}

func (p *Policies) render(fence Fence) *ciliumv2.CiliumNetworkPolicy {
	policy := &ciliumv2.CiliumNetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: fence.Namespace, Name: namePrefix + fence.Label, Labels: map[string]string{api.LabelSandbox: "true"},
		},
		Spec: &ciliumapi.Rule{
			// Without its source, the key would also match labels that Kubernetes did not set.
			EndpointSelector: selector(map[string]string{"k8s:" + api.LabelFence: fence.Label}),
			EgressDeny:       p.denyMetadata(),
		},
	}
	if fence.Owner != nil {
		policy.OwnerReferences = []metav1.OwnerReference{*fence.Owner}
	}
	if fence.Rules != nil {
		policy.Spec.Egress = append(p.allowLookups(p.names(fence)), allowDomains(fence.Rules.Domains)...)
	}
	return policy
}

// names lists what may be looked up. It is never empty, since Cilium takes an empty list for no filter.
func (p *Policies) names(fence Fence) []ciliumapi.PortRuleDNS {
	var names []string
	for _, domain := range fence.Rules.Domains {
		names = append(names, domain.Name)
	}
	services := ".svc." + p.ClusterDomain
	for _, service := range fence.Rules.Services {
		short, here := service.Name+"."+service.Namespace, "."+fence.Namespace+services
		names = append(names, short+services, "*."+short+services,
			// The search list tries these on the way from <short> and <short>.svc, and a refusal would end the search.
			short+here, short+".svc"+here, short+".svc"+services)
	}
	if len(names) == 0 {
		// With a name that does not exist, lookups are refused at once. With no rule, each would wait for a timeout.
		names = []string{"nothing-allowed." + p.ClusterDomain}
	}
	slices.Sort(names)
	var list []ciliumapi.PortRuleDNS
	for _, name := range slices.Compact(names) {
		list = append(list, ciliumapi.PortRuleDNS(match(name)))
	}
	return list
}

func (p *Policies) allowLookups(names []ciliumapi.PortRuleDNS) []ciliumapi.EgressRule {
	filtered := ciliumapi.PortRules{{
		Ports: []ciliumapi.PortProtocol{{Port: strconv.Itoa(dnsPort), Protocol: ciliumapi.ProtoAny}},
		Rules: &ciliumapi.L7Rules{DNS: names},
	}}
	rules := []ciliumapi.EgressRule{{EgressCommonRule: ciliumapi.EgressCommonRule{ToEndpoints: clusterDNS}, ToPorts: filtered}}
	for _, resolver := range p.Resolvers {
		rules = append(rules, ciliumapi.EgressRule{
			EgressCommonRule: toRanges(netip.PrefixFrom(resolver, resolver.BitLen())), ToPorts: filtered,
		})
	}
	return rules
}

func allowDomains(domains []v1alpha1.DomainRule) []ciliumapi.EgressRule {
	var rules []ciliumapi.EgressRule
	for _, domain := range domains {
		var ports []ciliumapi.PortProtocol
		for _, port := range domain.Ports {
			if port != dnsPort && port != egresswire.CanaryPort {
				ports = append(ports, ciliumapi.PortProtocol{Port: strconv.Itoa(int(port)), Protocol: ciliumapi.ProtoTCP})
			}
		}
		// A domain that has lost all its ports gets no rule, since one without ports opens them all.
		for some := range slices.Chunk(ports, maxPorts) {
			rules = append(rules, ciliumapi.EgressRule{
				ToFQDNs: ciliumapi.FQDNSelectorSlice{match(domain.Name)}, ToPorts: ciliumapi.PortRules{{Ports: some}},
			})
		}
	}
	return rules
}

// denyMetadata beats every allow, also that of a name which resolves to a metadata address.
func (p *Policies) denyMetadata() []ciliumapi.EgressDenyRule {
	var whole []netip.Prefix
	var rules []ciliumapi.EgressDenyRule
	for _, address := range egresswire.Metadata {
		if !slices.Contains(p.Resolvers, address.Addr()) {
			whole = append(whole, address)
			continue
		}
		// Some clouds serve DNS from the same address.
		rules = append(rules, ciliumapi.EgressDenyRule{EgressCommonRule: toRanges(address), ToPorts: ciliumapi.PortDenyRules{{Ports: []ciliumapi.PortProtocol{
			{Port: "1", EndPort: dnsPort - 1, Protocol: ciliumapi.ProtoAny},
			{Port: strconv.Itoa(dnsPort + 1), EndPort: 65535, Protocol: ciliumapi.ProtoAny},
		}}}})
	}
	return append(rules, ciliumapi.EgressDenyRule{EgressCommonRule: toRanges(whole...)})
}

// match relies on Cilium's * never crossing a dot.
func match(name string) ciliumapi.FQDNSelector {
	if strings.HasPrefix(name, "*.") {
		return ciliumapi.FQDNSelector{MatchPattern: name}
	}
	return ciliumapi.FQDNSelector{MatchName: name}
}

func toRanges(ranges ...netip.Prefix) (rule ciliumapi.EgressCommonRule) {
	for _, prefix := range ranges {
		rule.ToCIDR = append(rule.ToCIDR, ciliumapi.CIDR(prefix.String()))
	}
	return rule
}

func selector(labels map[string]string) ciliumapi.EndpointSelector {
	return ciliumapi.EndpointSelector{LabelSelector: &slimv1.LabelSelector{MatchLabels: labels}}
}
