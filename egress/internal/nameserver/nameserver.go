// Package nameserver answers sandboxes' DNS questions about allowed names.
//
// It forwards no message. It looks up the allowed name afresh, so a question's
// ID, type, letter case and options never leave the cluster.
package nameserver

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/audit"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/egress/internal/resolve"
)

// maxUDP is the largest reply that passes any path unfragmented.
const maxUDP = 1232

// Handler is a dns.Handler.
type Handler struct {
	Directory *callers.Directory
	Resolver  *resolve.Resolver
	Log       *audit.Log
}

// ServeDNS answers one message.
func (h *Handler) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	switch {
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case query.Opcode != dns.OpcodeQuery || query.Question[0].Qclass != dns.ClassINET:
		reply.Rcode = dns.RcodeNotImplemented
	default:
		reply.Answer, reply.Rcode = h.answer(callers.AddressOf(w.RemoteAddr()), query.Question[0])
	}
	size := dns.MinMsgSize
	if options := query.IsEdns0(); options != nil {
		size = min(int(options.UDPSize()), maxUDP)
		reply.SetEdns0(maxUDP, false)
	}
	if _, stream := w.RemoteAddr().(*net.TCPAddr); stream {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	_ = w.WriteMsg(reply) // The caller asks again.
}

// answer returns the records and response code for a question. A denied name gets NXDOMAIN, because REFUSED would stop
// musl part-way through its search list.
func (h *Handler) answer(source netip.Addr, question dns.Question) ([]dns.RR, int) {
	ctx := context.Background()
	request := audit.Request{
		Source: source, Protocol: audit.DNS, Host: strings.TrimSuffix(question.Name, "."), Type: dns.Type(question.Qtype).String(),
	}
	sandbox, denial := h.Directory.Identify(ctx, source)
	if request.Sandbox = sandbox; denial == nil {
		defer sandbox.OpenLookups.Add(-1)
		if sandbox.OpenLookups.Add(1) > callers.MaxOpenLookups || !sandbox.Lookups.Allow() {
			denial = allow.Denyf(allow.RateLimited,
				"This sandbox asks more than %d DNS questions a second, or %d at once.", callers.LookupRate, callers.MaxOpenLookups)
		} else {
			denial = h.Directory.Confirm(ctx, sandbox)
		}
	}
	if denial != nil {
		h.Log.Deny(request, denial)
		return nil, dns.RcodeRefused
	}

	policy := sandbox.Policy()
	target, denial := policy.Lookup(request.Host)
	if denial != nil {
		if !policy.SearchStep(request.Host) {
			h.Log.Deny(request, denial)
		}
		return nil, dns.RcodeNameError
	}
	if question.Qtype != dns.TypeA && question.Qtype != dns.TypeAAAA {
		h.Log.Allow(request, target.By, netip.Addr{}, nil)
		return nil, dns.RcodeSuccess
	}
	addresses, err := h.Resolver.Addresses(ctx, policy, target, allow.AnyPort)
	if denial, denied := errors.AsType[*allow.Denial](err); denied {
		h.Log.Deny(request, denial)
		return nil, dns.RcodeNameError
	}
	h.Log.Allow(request, target.By, netip.Addr{}, err)
	switch {
	case errors.Is(err, resolve.ErrNotFound):
		return nil, dns.RcodeNameError
	case err != nil:
		return nil, dns.RcodeServerFailure
	}
	return records(question, addresses), dns.RcodeSuccess
}

func records(question dns.Question, addresses []netip.Addr) []dns.RR {
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: uint32(resolve.TTL.Seconds())}
	var list []dns.RR
	for _, address := range addresses {
		switch {
		case address.Is4() && question.Qtype == dns.TypeA:
			list = append(list, &dns.A{Hdr: header, A: address.AsSlice()})
		case address.Is6() && question.Qtype == dns.TypeAAAA:
			list = append(list, &dns.AAAA{Hdr: header, AAAA: address.AsSlice()})
		}
	}
	return list
}
