package egress

import (
	"net/http"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/egress/internal/tally"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// tallyServer tells the router which hosts a sandbox has asked this replica for.
//
// The chart's NetworkPolicy opens its port to the router alone. No policy applies to a pod's traffic to itself, such
// as a request through the proxy, so the server refuses that. It also refuses sandboxes, in case the policy is missing.
func (r replica) tallyServer(directory *callers.Directory) *http.Server {
	started := time.Now()
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+egresswire.TallyPath, func(w http.ResponseWriter, request *http.Request) {
		source, err := netip.ParseAddrPort(request.RemoteAddr)
		if address := source.Addr().Unmap().WithZone(""); err != nil || r.isOwn(address) || directory.HasAddress(address) {
			http.Error(w, "Only the router may use this port. Run `paddock history NAME` to see a sandbox's hosts.", http.StatusForbidden)
			return
		}
		query := request.URL.Query()
		key := tally.Key{Namespace: query.Get(egresswire.TallyParamNamespace), UID: types.UID(query.Get(egresswire.TallyParamUID))}
		writeJSON(w, egresswire.Tally{Started: started, ClusterDomain: r.clusterDomain, Entries: directory.Tallies.Entries(key)})
	})
	return &http.Server{Handler: mux, ReadTimeout: 5 * time.Second, WriteTimeout: 10 * time.Second, MaxHeaderBytes: 4 << 10}
}
