package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig is one replica, with the chart's permissions, on a real API server. Pods have addresses in 127.0.1.0/24.
type rig struct {
	*testing.T
	cluster   *testenv.Cluster
	namespace string
	sockets   *sockets
	stop      context.CancelFunc
	stopped   chan error
	// target is a port on loopback that echoes, by the name echo.test.
	target string
}

func startRig(t *testing.T, flags ...string) *rig {
	r := &rig{T: t, cluster: testenv.Start(t), sockets: must(listen(net.IPv4(127, 0, 0, 1), ports{})), stopped: make(chan error, 1)}
	r.namespace = r.cluster.Namespace(t)
	r.check(r.cluster.InstallFromChart(r.namespace, "charts/egress/templates/rbac.yaml"))
	config := rest.CopyConfig(r.cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + r.namespace + ":paddock-egress"

	echo := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { echo.Close() })
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}()
	r.target = fmt.Sprint("echo.test:", echo.Addr().(*net.TCPAddr).Port)

	ctx, stop := context.WithCancel(t.Context())
	r.stop = stop
	go func() {
		r.stopped <- replica{
			options: must(parseFlags(append(flags, "--drain-delay=0", "--namespace="+r.namespace))), config: config,
			sockets: r.sockets, logger: slog.New(slog.DiscardHandler),
			isOwn: func(address netip.Addr) bool { return address.String() == "127.0.0.1" }, // Every caller here is on loopback.
			lookup: func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
			},
		}.run(ctx)
	}()
	r.await("200", func() string { return r.get("127.0.0.1", r.sockets.health, "/readyz") })
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(want string, get func() string) {
	r.Helper()
	testenv.Eventually(r.T, func() error {
		if got := get(); !strings.Contains(got, want) {
			return fmt.Errorf("got %.300q, want %q", got, want)
		}
		return nil
	})
}

// pod creates a Sandbox and its pod.
func (r *rig) pod(name, address, fence string, edits ...func(*corev1.Pod)) *corev1.Pod {
	return r.podOf(r.sandbox(name, nil), address, fence, edits...)
}

func (r *rig) sandbox(name string, labels map[string]string) *agents.Sandbox {
	sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name, Labels: labels}}
	sandbox.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "image"}}
	r.check(r.cluster.Client.Create(r.Context(), sandbox))
	return sandbox
}

func (r *rig) podOf(sandbox *agents.Sandbox, address, fence string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.namespace, Name: sandbox.Name + "-pod", Labels: map[string]string{api.LabelSandbox: "true", api.LabelFence: fence},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: agents.GroupVersion.String(), Kind: "Sandbox", Name: sandbox.Name, UID: sandbox.UID, Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main", Image: "image"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: address},
	}
	for _, edit := range edits {
		edit(pod)
	}
	status := pod.Status
	r.check(r.cluster.Client.Create(r.Context(), pod))
	pod.Status = status
	r.check(r.cluster.Client.Status().Update(r.Context(), pod))
	return pod
}

// open lets a fence reach echo.test and any port of 127.0.0.1, and offers offered.test.
func (r *rig) open(fence string) *v1alpha1.CompiledPolicy {
	_, port, _ := strings.Cut(r.target, ":")
	ports := []v1alpha1.Port{v1alpha1.Port(must(strconv.Atoi(port)))}
	policy := &v1alpha1.CompiledPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: fence}}
	policy.Spec.Egress = v1alpha1.Egress{
		Domains: []v1alpha1.DomainRule{{Name: "echo.test", Ports: ports}}, CIDRs: []v1alpha1.CIDRRule{{CIDR: "127.0.0.1/32"}},
		OnRequest: v1alpha1.EgressOffer{Domains: []v1alpha1.DomainRule{{Name: "offered.test", Ports: ports}}},
	}
	r.check(r.cluster.Client.Create(r.Context(), policy))
	return policy
}

func from(address string) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
}

func (r *rig) get(source string, to net.Listener, path string) string {
	transport := &http.Transport{DialContext: from(source).DialContext, DisableKeepAlives: true}
	response := must((&http.Client{Transport: transport}).Get("http://" + to.Addr().String() + path))
	defer response.Body.Close()
	return fmt.Sprint(response.Status, response.Header[egresswire.HeaderReplica], string(must(io.ReadAll(response.Body))))
}

func (r *rig) connect(source, target string) (net.Conn, string) {
	conn := must(from(source).Dial("tcp", r.sockets.proxy.Addr().String()))
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\n\r\n", target)
	response := must(http.ReadResponse(bufio.NewReader(conn), nil))
	return conn, response.Status + " " + response.Header.Get("Paddock-Egress")
}

func (r *rig) awaitAnswer(source, want string) {
	r.Helper()
	r.await(want, func() string {
		conn, answer := r.connect(source, r.target)
		conn.Close()
		return answer
	})
}

func (r *rig) tunnel(source string) net.Conn {
	r.Helper()
	r.awaitAnswer(source, "200")
	conn, _ := r.connect(source, r.target)
	r.check(echoes(conn))
	return conn
}

func echoes(conn net.Conn) error {
	_, sent := conn.Write([]byte("x"))
	_, received := conn.Read(make([]byte, 1))
	return errors.Join(sent, received)
}

func (r *rig) awaitClosed(conn net.Conn) {
	r.Helper()
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		r.Fatalf("the tunnel was not closed: %v", err)
	}
}

func TestAReplicaFollowsTheCluster(t *testing.T) {
	shared := startRig(t)
	shared.open("open")
	for _, step := range []struct {
		name string
		run  func(*rig)
	}{
		{"only running sandboxes are known", onlyRunningSandboxesAreKnown},
		{"rules come and go", rulesComeAndGo},
		{"an address passes on", anAddressPassesOn},
		{"a sandbox's own settings", ownSettingsAreItsAlone},
		{"a claim that the watch has not shown", aClaimCountsBeforeTheWatchShowsIt},
		{"a sandbox's hosts", hostsLastAsLongAsTheirSandbox},
		{"who may read hosts", onlyTheRouterReadsHosts},
		{"DNS", answersOverUDPAndTCP},
		{"drain", drainKeepsTunnelsAndEnforcesRules},
	} {
		t.Run(step.name, func(t *testing.T) {
			r := *shared
			r.T = t
			step.run(&r)
		})
	}
}

func onlyRunningSandboxesAreKnown(r *rig) {
	edits := []func(*corev1.Pod){
		func(p *corev1.Pod) { delete(p.Labels, api.LabelSandbox) },
		func(p *corev1.Pod) { p.OwnerReferences = nil },
		func(p *corev1.Pod) { p.Spec.HostNetwork = true },
		func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed },
	}
	for i, edit := range edits {
		r.pod(fmt.Sprint("odd", i), "127.0.1.1", "open", edit)
	}
	// Had any of those counted, the address would be ambiguous.
	pod := r.pod("plain", "127.0.1.1", "open")
	r.await("204 No Content[127.0.0.1]", func() string { return r.get("127.0.1.1", r.sockets.check, "/check?pod="+string(pod.UID)) })
	if got := r.get("127.0.1.1", r.sockets.check, "/check?pod=another"); !strings.HasPrefix(got, "403") {
		r.Errorf("the check for another pod: %s", got)
	}
	must(net.Dial("tcp", r.sockets.canary.Addr().String())).Close()
	conn, answer := r.connect("127.0.1.1", r.sockets.health.Addr().String())
	if conn.Close(); !strings.Contains(answer, "ClosedAddress") {
		r.Errorf("the metrics through the proxy: %s", answer)
	}
}

func rulesComeAndGo(r *rig) {
	r.pod("edited", "127.0.1.2", "edited")
	r.awaitAnswer("127.0.1.2", "NameNotAllowed")
	policy := r.open("edited")
	conn := r.tunnel("127.0.1.2")
	policy.Spec.Domains = nil
	r.check(r.cluster.Client.Update(r.Context(), policy))
	r.awaitClosed(conn)
}

func anAddressPassesOn(r *rig) {
	const series = `sandbox="first",sandbox_namespace="`
	metrics := func() string { return r.get("127.0.0.1", r.sockets.health, "/metrics") }
	first := r.pod("first", "127.0.1.3", "open")
	conn := r.tunnel("127.0.1.3")
	r.await(series+r.namespace+`",verdict="allow"} 2`, metrics)
	r.await(`paddock_egress_decisions_total{protocol="connect",reason="Domain",verdict="allow"}`, metrics)

	r.check(r.cluster.Client.Delete(r.Context(), first)) // With no kubelet, it stays Terminating.
	r.awaitClosed(conn)
	r.pod("heir", "127.0.1.3", "closed")
	r.awaitAnswer("127.0.1.3", "UnknownCaller")
	r.check(r.cluster.Client.Delete(r.Context(), first, client.GracePeriodSeconds(0)))
	r.awaitAnswer("127.0.1.3", "NameNotAllowed")
	if strings.Contains(metrics(), series) {
		r.Error("a deleted pod still has metrics")
	}
}

func (r *rig) ask(sandbox *agents.Sandbox, request string) {
	sandbox.Annotations = map[string]string{api.AnnotationNetwork: request}
	r.check(r.cluster.Client.Update(r.Context(), sandbox))
}

func ownSettingsAreItsAlone(r *rig) {
	asker := r.sandbox("own", nil)
	r.podOf(asker, "127.0.1.5", "open")
	r.pod("neighbour", "127.0.1.6", "open")
	standing, neighbours := r.tunnel("127.0.1.5"), r.tunnel("127.0.1.6")
	defer neighbours.Close()

	r.ask(asker, `{"allow": ["offered.test"], "deny": ["*"]}`)
	r.awaitClosed(standing)
	r.awaitAnswer("127.0.1.5", "DeniedByClaim")
	r.check(echoes(neighbours))
	r.target = strings.Replace(r.target, "echo", "offered", 1)
	granted := r.tunnel("127.0.1.5")
	r.awaitAnswer("127.0.1.6", "NameNotAllowed")

	r.ask(asker, `{"allow": ["offered.test"], "denny": ["*"]}`)
	r.awaitClosed(granted)
	r.check(r.cluster.Client.Delete(r.Context(), asker))
	r.awaitAnswer("127.0.1.5", "UnknownCaller")
}

// The watch leaves out whatever has a pool's label, so this Sandbox is as a warm claim is while the watch lags.
func aClaimCountsBeforeTheWatchShowsIt(r *rig) {
	spare := r.sandbox("spare", map[string]string{api.LabelPoolHash: "pool"})
	r.podOf(spare, "127.0.1.7", "open")
	early := r.tunnel("127.0.1.7")
	r.ask(spare, `{"deny": ["*"]}`)
	conn, answer := r.connect("127.0.1.7", r.target)
	if conn.Close(); !strings.Contains(answer, "DeniedByClaim") {
		r.Errorf("the first request after the claim: %s", answer)
	}
	r.awaitClosed(early)
}

func answersOverUDPAndTCP(r *rig) {
	r.pod("asker", "127.0.0.1", "open")
	for _, server := range []net.Addr{r.sockets.dnsUDP.LocalAddr(), r.sockets.dnsTCP.Addr()} {
		r.await("A\t127.0.0.1", func() string {
			reply, _, err := (&dns.Client{Net: server.Network()}).Exchange(new(dns.Msg).SetQuestion("echo.test.", dns.TypeA), server.String())
			return fmt.Sprint(reply, err)
		})
	}
}

func drainKeepsTunnelsAndEnforcesRules(r *rig) {
	r.pod("last", "127.0.1.4", "last")
	policy := r.open("last")
	conn := r.tunnel("127.0.1.4")
	r.stop()
	r.await("refused", func() string {
		conn, err := net.Dial("tcp", r.sockets.proxy.Addr().String())
		if err == nil {
			conn.Close()
		}
		return fmt.Sprint(err)
	})
	r.await("503", func() string { return r.get("127.0.0.1", r.sockets.health, "/readyz") })
	r.check(echoes(conn))
	r.check(r.cluster.Client.Delete(r.Context(), policy))
	r.awaitClosed(conn)
	r.check(<-r.stopped)
}

func TestBadFlagsSayWhy(t *testing.T) {
	for arg, want := range map[string]string{
		"serve": "only flags", "--cluster-domain=": "DNS name", "--max-connections-per-sandbox=0": "from 1 to", "--drain-delay=-1s": "negative",
	} {
		if _, err := parseFlags([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", arg, err)
		}
	}
}
