package guest

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/marks"
	"github.com/paddock-sandbox/paddock/guest/internal/saveport"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
)

// RestoredPort serves a frozen guest's save port in this process, with a file in place of gVisor's. The guest takes
// its freeze from a mark, so it signals nothing. moveTo plays a restore into another pod.
func RestoredPort(
	t *testing.T, authority *nodecert.Authority, work *gate.Gate,
) (address netip.AddrPort, moveTo func(uid, node string), frozen func() bool) {
	dir := t.TempDir()
	environ := filepath.Join(dir, "environ")
	moveTo = func(uid, node string) {
		if err := os.WriteFile(environ, []byte(egresswire.EnvPodUID+"="+uid+"\x00"+guestwire.EnvNode+"="+node+"\x00"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	moveTo("old", "node-a")
	t.Setenv(egresswire.EnvPodUID, "old")
	t.Setenv(guestwire.EnvNode, "node-a")
	t.Setenv(guestwire.EnvAuthority, authority.PEM())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || marks.Folder(dir).Set(marks.Frozen, "old") != nil {
		t.Fatal(err)
	}
	keeper := saveport.New(saveport.Options{Marks: marks.Folder(dir), Gate: work, Activity: (&sandbox{}).activity})
	watch, server := watchRestores(environ, keeper.Stopped(), keeper.MovedIn), keeper.Server()
	t.Cleanup(func() { _ = server.Close() })
	go func() { _ = server.ServeTLS(watch.adopting(listener), "", "") }()
	return netip.MustParseAddrPort(listener.Addr().String()), moveTo, func() bool { return watch.settle() != nil || keeper.Frozen() != nil }
}

// RestoreWatch returns a guest's settle, with a file in place of gVisor's. moveTo plays a restore into a pod that has
// the given address of egress.
func RestoreWatch(t *testing.T, stopped <-chan struct{}, movedIn func()) (settle func() error, moveTo func(uid, egress string)) {
	environ := filepath.Join(t.TempDir(), "environ")
	moveTo = func(uid, egress string) {
		text := egresswire.EnvPodUID + "=" + uid + "\x00"
		if egress != "" {
			text += egresswire.EnvFenceCheck + "=" + egress + "\x00"
		}
		// The rename keeps the guest from reading half a file.
		if err := errors.Join(os.WriteFile(environ+".new", []byte(text), 0o644), os.Rename(environ+".new", environ)); err != nil {
			t.Fatal(err)
		}
	}
	moveTo("first", "")
	t.Setenv(egresswire.EnvPodUID, "first")
	t.Setenv(egresswire.EnvFenceCheck, "")
	return watchRestores(environ, stopped, movedIn).settle, moveTo
}
