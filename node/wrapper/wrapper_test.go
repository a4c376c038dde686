//go:build linux

package wrapper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

func TestATicketCountsOnlyInAPrivateFolder(t *testing.T) {
	const podUID, snapshotUID = "0123abcd", "4567abcd"
	// With no runsc to find, a call that is wrongly passed on fails instead of replacing this process.
	t.Setenv("PATH", t.TempDir())
	program, me := os.Args[0], os.Geteuid()
	t.Cleanup(func() { os.Args[0] = program })
	for name, c := range map[string]struct {
		mode             os.FileMode
		owner            int
		relative, obeyed bool
	}{
		"private":         {mode: 0o700, owner: me, obeyed: true},
		"open to a group": {mode: 0o770, owner: me},
		"open to others":  {mode: 0o701, owner: me},
		"another's":       {mode: 0o700, owner: me + 1},
		"a relative path": {mode: 0o700, owner: me, relative: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.owner != me && me != 0 {
				t.Skip("only root can give a folder away")
			}
			state, bundle := t.TempDir(), t.TempDir()
			config := fmt.Sprintf(`{"annotations": {"io.kubernetes.cri.sandbox-uid": %q, %q: %q}}`, podUID, sleepwire.AnnotationHint, sleepwire.HintRestore)
			if err := errors.Join(
				os.WriteFile(filepath.Join(bundle, "config.json"), []byte(config), 0o600),
				sleepwire.PodIn(state, podUID).Ticket.Write(sleepwire.Ticket{Snapshot: snapshotUID}),
				os.Chmod(state, c.mode), os.Chown(state, c.owner, -1),
			); err != nil {
				t.Fatal(err)
			}
			if os.Args[0] = filepath.Join(state, "bin/paddock-wrapper"); c.relative {
				t.Chdir(state)
				os.Args[0] = "bin/paddock-wrapper"
			}
			args := []string{"--log=" + filepath.Join(bundle, "log.json"), "start", filepath.Base(bundle)}
			var ticket sleepwire.Ticket
			err := withPod(args, func(c *call) (err error) {
				ticket, err = c.pod.Ticket.Read()
				return err
			})
			if obeyed := ticket.Snapshot == snapshotUID; obeyed != c.obeyed || (err == nil) != c.obeyed {
				t.Errorf("got %+v, %v", ticket, err)
			}
			if logged := lastError(args); !c.obeyed && !strings.Contains(logged, "mode 0700") {
				t.Errorf("the shim is told %q", logged)
			}
		})
	}
}
