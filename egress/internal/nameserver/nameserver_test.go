package nameserver

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/egress/internal/egresstest"
)

func newWorld() *egresstest.World {
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprint("198.51.100.", i))
	}
	return egresstest.New(v1alpha1.Egress{
		Domains:  []v1alpha1.DomainRule{{Name: "a.test"}, {Name: "*.wild.test"}},
		Services: []v1alpha1.ServiceRule{{Namespace: "ai", Name: "llm"}},
	}, map[string]string{
		"a.test.": "198.51.100.1 10.0.0.1 2001:db8::1", "other.test.": "198.51.100.1", "llm.ai.svc.cluster.local.": "10.96.0.7",
		"private.wild.test.": "10.0.0.1", "broken.wild.test.": "broken", "many.wild.test.": strings.Join(many, " "),
	})
}

type recorder struct {
	dns.ResponseWriter
	from  net.Addr
	reply *dns.Msg
}

func (r *recorder) RemoteAddr() net.Addr { return r.from }

func (r *recorder) WriteMsg(reply *dns.Msg) error {
	r.reply = reply
	return nil
}

var overUDP = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}

func exchange(w *egresstest.World, from net.Addr, query *dns.Msg) *dns.Msg {
	r := &recorder{from: from}
	(&Handler{Directory: w.Directory, Resolver: w.Resolver, Log: w.Log}).ServeDNS(r, query)
	return r.reply
}

func ask(w *egresstest.World, name string, kind uint16) string {
	reply := exchange(w, overUDP, new(dns.Msg).SetQuestion(name, kind))
	text := dns.RcodeToString[reply.Rcode]
	for _, record := range reply.Answer {
		text += " " + record.Header().Name + "=" + dns.Field(record, 1)
	}
	return text
}

func TestOnlyAllowedNamesAreAnsweredOrLookedUp(t *testing.T) {
	for _, c := range []struct {
		name                  string
		kind                  uint16
		answer, asked, logged string
	}{
		{"A.tEst.", dns.TypeA, "NOERROR A.tEst.=198.51.100.1", "a.test.", "allow Domain team/box dns A.tEst"},
		{"a.test.", dns.TypeAAAA, "NOERROR a.test.=2001:db8::1", "a.test.", "allow Domain"},
		{"a.test.", dns.TypeTXT, "NOERROR", "", "allow Domain"},
		{"llm.ai.svc.cluster.local.", dns.TypeAAAA, "NOERROR", "llm.ai.svc.cluster.local.", "allow Service"},
		{"none.wild.test.", dns.TypeA, "NXDOMAIN", "none.wild.test.", "allow Domain"},
		{"broken.wild.test.", dns.TypeA, "SERVFAIL", "broken.wild.test.", "allow Domain"},
		{"private.wild.test.", dns.TypeA, "NXDOMAIN", "private.wild.test.", "deny PrivateAddress"},
		{"other.test.", dns.TypeA, "NXDOMAIN", "", "deny NameNotAllowed team/box dns other.test"},
		{"data.a.test.", dns.TypeA, "NXDOMAIN", "", "deny NameNotAllowed"},
		{`x\.y.wild.test.`, dns.TypeA, "NXDOMAIN", "", "deny NameNotAllowed"},
		{"kubernetes.default.svc.cluster.local.", dns.TypeA, "NXDOMAIN", "", "deny NameNotAllowed"},
		{"7.0.96.10.in-addr.arpa.", dns.TypePTR, "NXDOMAIN", "", "deny NameNotAllowed"},
		{".", dns.TypeNS, "NXDOMAIN", "", "deny NameNotAllowed"},
	} {
		w := newWorld()
		answer, asked, logged := ask(w, c.name, c.kind), strings.Join(w.Asked.All(), " "), w.Decisions()
		if answer != c.answer || asked != c.asked || len(logged) != 1 || !strings.HasPrefix(logged[0], c.logged) {
			t.Errorf("%v: answered %q, asked %q, logged %q", c, answer, asked, logged)
		}
		if line := w.Logged.All()[0]; !strings.Contains(line, `"type":"`+dns.TypeToString[c.kind]+`"`) {
			t.Errorf("%v: the log lacks the question's type: %s", c, line)
		}
	}
}

// musl goes on to the next suffix only after NXDOMAIN.
func TestASearchListEndsAtTheNameAndLogsNoDenial(t *testing.T) {
	for typed, want := range map[string]string{"a.test": "=198.51.100.1", "llm.ai": "=10.96.0.7", "llm.ai.svc": "=10.96.0.7"} {
		w, got := newWorld(), ""
		for _, suffix := range []string{".team.svc.cluster.local.", ".svc.cluster.local.", ".cluster.local.", "."} {
			if got = ask(w, typed+suffix, dns.TypeA); got != "NXDOMAIN" {
				break
			}
		}
		if !strings.HasSuffix(got, want) || len(w.Decisions()) != 1 || len(w.Asked.All()) != 1 {
			t.Errorf("%s: got %q, logged %q, asked %q", typed, got, w.Decisions(), w.Asked.All())
		}
	}
}

func TestLongAnswersAreCutOnlyOverUDP(t *testing.T) {
	w, query := newWorld(), new(dns.Msg).SetQuestion("many.wild.test.", dns.TypeA)
	if reply := exchange(w, overUDP, query); !reply.Truncated || reply.Len() > dns.MinMsgSize {
		t.Errorf("UDP: %d bytes", reply.Len())
	}
	if reply := exchange(w, &net.TCPAddr{IP: overUDP.IP}, query); len(reply.Answer) != 100 {
		t.Errorf("TCP: %d records", len(reply.Answer))
	}
}

func TestStrangersAndFloodsAreRefused(t *testing.T) {
	w := newWorld()
	if reply := exchange(w, &net.UDPAddr{IP: net.IPv4(127, 0, 0, 2)}, new(dns.Msg).SetQuestion("a.test.", dns.TypeA)); reply.Rcode != dns.RcodeRefused {
		t.Errorf("a stranger got %v", reply)
	}
	box := w.Directory.Sandboxes()[0]
	box.FloodLog.Interval = 0
	box.OpenLookups.Store(callers.MaxOpenLookups)
	answers := []string{ask(w, "a.test.", dns.TypeA)}
	box.OpenLookups.Add(-callers.MaxOpenLookups)
	box.Lookups.SetBurst(0)
	answers = append(answers, ask(w, "a.test.", dns.TypeA))
	if !slices.Equal(answers, []string{"REFUSED", "REFUSED"}) || len(w.Asked.All()) > 0 || box.Denied.Load() != 2 || box.OpenLookups.Load() != 0 ||
		!slices.Equal(w.Decisions(), []string{"deny UnknownCaller / dns a.test", "deny RateLimited team/box dns a.test"}) {
		t.Errorf("answered %q, asked %q, logged %q", answers, w.Asked.All(), w.Decisions())
	}
}

func FuzzAnyMessage(f *testing.F) {
	for _, name := range []string{"a.test.", "x.wild.test.", "other.test."} {
		packed, _ := new(dns.Msg).SetQuestion(name, dns.TypeA).SetEdns0(4096, true).Pack()
		f.Add(packed)
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		var query dns.Msg
		if query.Unpack(packed) != nil {
			return
		}
		w := newWorld()
		if reply := exchange(w, overUDP, &query); reply.Len() > maxUDP {
			t.Errorf("a reply of %d bytes", reply.Len())
		}
		for _, name := range w.Asked.All() {
			if _, rest, _ := strings.Cut(name, "."); name != "a.test." && rest != "wild.test." && !strings.HasSuffix(name, "llm.ai.svc.cluster.local.") {
				t.Errorf("looked up %q", name)
			}
		}
	})
}
