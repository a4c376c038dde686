package podspec

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// Network says how one pod is wired up.
type Network struct {
	// Fence is the value of the pod's fence label.
	Fence string
	// Proxied sends the pod's HTTP to egress, and its lookups too unless they are Filtered.
	// Checked makes the guest prove the fence.
	Proxied, Checked bool
	// Egress is the address of egress's Service, if either is set.
	Egress string
	// Filtered means that Cilium refuses lookups of names that are not allowed.
	Filtered bool
}

// annotationFenced marks a pod that was made with its fence in place and the fence check on.
// Its value says whether the pod has a guest to run that check.
const annotationFenced = api.PaddockPrefix + "fenced"

const fencedChecked, fencedUnchecked = "checked", "unchecked"

// Fenced reports whether a pod started behind a fence, and whether its guest checked that. Both are false for a pod
// adopted from another controller.
func Fenced(pod *corev1.Pod) (fenced, checked bool) {
	mark := pod.Annotations[annotationFenced]
	return mark != "", mark == fencedChecked
}

const annotationProxied = api.PaddockPrefix + "proxied"

// ProxiedBesideCilium reports whether a pod was given the proxy although Cilium filters its lookups.
func ProxiedBesideCilium(pod *corev1.Pod) bool { return pod.Annotations[annotationProxied] != "" }

func (n Network) wire(pod *corev1.Pod, clusterDomain string, hasGuest bool) {
	if n.Checked {
		pod.Annotations[annotationFenced] = fencedUnchecked
		if hasGuest {
			pod.Annotations[annotationFenced] = fencedChecked
		}
	}
	if n.Filtered {
		// musl stops going through the search list at the first refused lookup, so try each name unchanged first.
		defaultNdots(&pod.Spec, "1")
	}
	if !n.Proxied {
		return
	}
	if n.Filtered {
		pod.Annotations[annotationProxied] = "true"
	} else {
		n.resolveAtEgress(pod, clusterDomain)
	}
	n.sendHTTPToEgress(pod, clusterDomain)
}

func (n Network) resolveAtEgress(pod *corev1.Pod, clusterDomain string) {
	spec := &pod.Spec
	// Three is the least that lets every C library find <service>.<namespace> and <pod>.<service>.<namespace>.
	defaultNdots(spec, "3")
	// No other resolver can be reached, whatever the template asks for.
	spec.DNSPolicy, spec.DNSConfig.Nameservers = corev1.DNSNone, []string{n.Egress}
	for _, domain := range slices.Backward([]string{pod.Namespace + ".svc." + clusterDomain, "svc." + clusterDomain}) {
		if !slices.Contains(spec.DNSConfig.Searches, domain) {
			spec.DNSConfig.Searches = slices.Insert(spec.DNSConfig.Searches, 0, domain)
		}
	}
	spec.DNSConfig.Searches = append(slices.DeleteFunc(spec.DNSConfig.Searches,
		func(s string) bool { return s == clusterDomain }), clusterDomain)
}

func (n Network) sendHTTPToEgress(pod *corev1.Pod, clusterDomain string) {
	proxy := "http://" + net.JoinHostPort(n.Egress, strconv.Itoa(egresswire.ProxyPort))
	for _, container := range containersOf(&pod.Spec) {
		container.Env = append(container.Env,
			corev1.EnvVar{Name: egresswire.EnvEgress, Value: net.JoinHostPort(n.Egress, strconv.Itoa(egresswire.CheckPort))})
		defaultEnv(container, "HTTP_PROXY", proxy)
		defaultEnv(container, "HTTPS_PROXY", proxy)
		if !setsEnv(container, "NO_PROXY") {
			// The kubelet expands only variables that come earlier.
			container.Env = append(container.Env, fieldVariable(envPodIPs, "status.podIPs"))
			defaultEnv(container, "NO_PROXY", directHosts(pod, clusterDomain))
		}
		// Node ignores the variables above unless it is told to read them.
		if !setsEnv(container, envNodeProxy) {
			container.Env = append(container.Env, corev1.EnvVar{Name: envNodeProxy, Value: "1"})
		}
	}
}

const envPodIPs, envNodeProxy = "PADDOCK_POD_IPS", "NODE_USE_ENV_PROXY"

// commonTopLevelDomains are those, longer than a country's, under which sandboxes are often allowed a host.
var commonTopLevelDomains = []string{
	"app", "aws", "biz", "cloud", "com", "corp", "dev", "edu", "example", "goog", "google", "gov", "info", "internal",
	"lan", "local", "net", "org", "run", "site", "tech", "test", "xyz",
}

// directHosts returns NO_PROXY: the pod itself, by each name and address that its servers print, and the cluster's Services.
func directHosts(pod *corev1.Pod, clusterDomain string) string {
	hosts := []string{"localhost", "127.0.0.1", "::1", "0.0.0.0", "$(" + envPodIPs + ")", ".svc", "." + clusterDomain}
	hostname := cmp.Or(pod.Spec.Hostname, pod.Name)
	// The kubelet cuts a long name in this way.
	hostname = strings.TrimRight(hostname[:min(len(hostname), validation.DNS1123LabelMaxLength)], "-.")
	// Clients treat an entry as a domain suffix, so a sandbox named "dev" would bypass the proxy for every host under
	// .dev, and fail to reach it.
	if len(hostname) > 2 && !slices.Contains(commonTopLevelDomains, hostname) {
		hosts = append(hosts, hostname)
	}
	return strings.Join(hosts, ",")
}

func defaultNdots(spec *corev1.PodSpec, value string) {
	if spec.DNSConfig == nil {
		spec.DNSConfig = &corev1.PodDNSConfig{}
	}
	if !slices.ContainsFunc(spec.DNSConfig.Options, func(o corev1.PodDNSConfigOption) bool { return o.Name == "ndots" }) {
		spec.DNSConfig.Options = append(spec.DNSConfig.Options, corev1.PodDNSConfigOption{Name: "ndots", Value: &value})
	}
}

func setsEnv(container *corev1.Container, name string) bool {
	return slices.ContainsFunc(container.Env, func(e corev1.EnvVar) bool { return strings.EqualFold(e.Name, name) })
}

// defaultEnv sets a variable in both spellings, since programs disagree on which to read, unless the container sets either.
func defaultEnv(container *corev1.Container, name, value string) {
	if !setsEnv(container, name) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value},
			corev1.EnvVar{Name: strings.ToLower(name), Value: value})
	}
}
