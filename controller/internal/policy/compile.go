package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/urlpath"
)

const dnsPort = 53

// rules is what one fence opens.
type rules struct {
	ingress []networkingv1.NetworkPolicyIngressRule
	egress  []networkingv1.NetworkPolicyEgressRule
	// named holds the rules for egress and Cilium, which allow by name. It is nil if they allow nothing.
	named *v1alpha1.CompiledPolicySpec
	// services is the part of egress that leads to Services.
	services []networkingv1.NetworkPolicyEgressRule
	// direct and usesProxy are what Settings.opensDirectly and usesProxy say of the policy.
	direct, usesProxy bool
	// onlyByProxy means that Cilium must not open the domains, so that they are reached only through the proxy.
	onlyByProxy bool
	// leftOut says which entries open nothing, and why.
	leftOut []string
}

func (r *rules) leaveOut(format string, args ...any) {
	r.leftOut = append(r.leftOut, fmt.Sprintf(format, args...))
}

// compile turns a policy into rules for sandboxes in a namespace. An invalid entry is left out, and the others still
// apply.
func compile(ctx context.Context, services *services, spec *v1alpha1.SandboxPolicySpec, namespace string) (rules, error) {
	r := rules{usesProxy: usesProxy(&spec.Egress), named: &v1alpha1.CompiledPolicySpec{}}
	r.named.Domains, r.named.PublicInternet = r.domains(spec.Egress.Domains), spec.Egress.PublicInternet
	r.named.OnRequest = v1alpha1.EgressOffer{
		Domains: r.domains(spec.Egress.OnRequest.Domains), PublicInternet: spec.Egress.OnRequest.PublicInternet,
	}
	for _, cidr := range spec.Egress.CIDRs {
		r.addRange(cidr)
	}
	ranges := len(r.egress)
	for _, rule := range spec.Egress.Services {
		key := types.NamespacedName{Namespace: cmp.Or(rule.Namespace, namespace), Name: rule.Name}
		switch service, err := services.get(ctx, key); {
		case errors.Is(err, errTooManyServices):
			r.leaveOut("Service %s is past the %d that one namespace's policies may name.", key, maxServices)
		case err != nil:
			return r, err
		case service == nil:
			r.leaveOut("Service %s does not exist.", key)
		default:
			r.addService(service, rule.Ports)
		}
	}
	r.services = r.egress[ranges:]
	for i, rule := range spec.Ingress {
		if invalid := metavalidation.ValidateLabels(rule.PodLabels, field.NewPath("ingress").Index(i)); len(invalid) > 0 {
			r.leaveOut("The podLabels of ingress[%d] are not valid labels.", i)
			continue
		}
		r.ingress = append(r.ingress, networkingv1.NetworkPolicyIngressRule{
			From:  podsIn(cmp.Or(rule.Namespace, namespace), rule.PodLabels),
			Ports: portsOf(numbers(rule.Ports), corev1.ProtocolTCP),
		})
	}
	return r, nil
}

// narrowed returns the rules for sandboxes that deny some hosts. They reach the outside only through the proxy.
func (r rules) narrowed() rules {
	r.egress, r.onlyByProxy = r.services, true
	return r
}

func (r *rules) domains(list []v1alpha1.DomainRule) []v1alpha1.DomainRule {
	var domains []v1alpha1.DomainRule
	for _, domain := range list {
		if domain.Name = canonical(domain.Name); len(domain.Ports) == 0 {
			domain.Ports = []v1alpha1.Port{80, 443}
		}
		// Keep an invalid path rule, which matches no request. Dropping it could leave an entry with no path rules,
		// which allows every path.
		for _, rule := range domain.Paths {
			if !urlpath.Check(rule.Path) {
				r.leaveOut("The rule %s of %s matches nothing: "+
					"write its path with no dot segment, no double slash, and * only as a whole segment.", rule.Name, domain.Name)
			}
		}
		domains = append(domains, domain)
	}
	return domains
}

func canonical(domain string) string { return strings.ToLower(strings.TrimSuffix(domain, ".")) }

func (r *rules) addRange(rule v1alpha1.CIDRRule) {
	prefix, err := netip.ParsePrefix(rule.CIDR)
	switch {
	case err != nil || prefix.Addr().Is4In6():
		r.leaveOut("%s is not an address range.", rule.CIDR)
		return
	case prefix != prefix.Masked():
		r.leaveOut("%s is ambiguous: write %s for the range, or %s/%d for the one address.", rule.CIDR, prefix.Masked(),
			prefix.Addr(), prefix.Addr().BitLen())
		return
	}
	block := openPart(prefix, nil)
	if block == nil {
		r.leaveOut("%s is a cloud metadata address, which no policy opens.", rule.CIDR)
		return
	}
	ports := numbers(rule.Ports)
	r.named.CIDRs = append(r.named.CIDRs, v1alpha1.CIDRRule{CIDR: prefix.String(), Ports: rule.Ports})
	r.allowEgress([]networkingv1.NetworkPolicyPeer{{IPBlock: block}}, portsOf(ports, corev1.ProtocolTCP, corev1.ProtocolUDP))
}

// addService opens the Service's pods, because network policies see addresses and ports after load balancing.
func (r *rules) addService(service *corev1.Service, wanted []v1alpha1.Port) {
	key := client.ObjectKeyFromObject(service)
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		r.leaveOut("Service %s selects no pods: list what it stands for under domains or cidrs.", key)
		return
	}
	for _, port := range wanted {
		if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == int32(port) }) {
			r.leaveOut("Service %s has no port %d.", key, port)
		}
	}
	if len(service.Spec.Ports) == 0 {
		r.leaveOut("Service %s declares no ports.", key)
	}
	named := v1alpha1.ServiceRule{Namespace: key.Namespace, Name: key.Name}
	var targets []networkingv1.NetworkPolicyPort
	for _, port := range service.Spec.Ports {
		switch {
		case len(wanted) > 0 && !slices.Contains(wanted, v1alpha1.Port(port.Port)):
		case port.Port == dnsPort || port.TargetPort.IntVal == dnsPort:
			r.leaveOut("Port %d/%s of Service %s would let any name be looked up: list the names under domains.", port.Port,
				port.Protocol, key)
		default:
			targets = append(targets, networkingv1.NetworkPolicyPort{Protocol: new(port.Protocol), Port: new(port.TargetPort)})
			if port.Protocol == corev1.ProtocolTCP {
				named.Ports = append(named.Ports, v1alpha1.Port(port.Port))
			}
		}
	}
	if len(targets) > 0 {
		r.named.Services = append(r.named.Services, named)
		r.allowEgress(podsIn(key.Namespace, service.Spec.Selector), targets)
	}
}

func numbers(ports []v1alpha1.Port) []uint16 {
	var list []uint16
	for _, port := range ports {
		list = append(list, uint16(port))
	}
	return list
}
