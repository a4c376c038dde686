package sleep_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// runsc dies with the node agent, and can do so after it has paused or resumed a sandbox but before it has recorded
// that. The moment is too short to hit with a kill, so this test runs runsc itself and puts the older record back.
func TestASandboxCarriesOnAfterRunscDiesBeforeRecordingItsWork(t *testing.T) {
	for _, commands := range []struct{ recorded, unrecorded string }{
		{"state", "pause"}, {"pause", "resume"}, {"pause", "state"}, {"state", "state"},
	} {
		t.Run(commands.recorded+" then "+commands.unrecorded, func(t *testing.T) {
			c := startCounter(t)
			// A process that a signal has stopped must not make the sandbox look paused.
			c.run("setsid sleep 1000 >/dev/null 2>&1 & sleep 0.5; kill -STOP $!")
			files := sleepwire.PodIn(labtest.OnNode("var/lib/paddock"), string(c.podUID()))
			sandbox, err := files.Sandbox.Read()
			must(t, err)
			labtest.InLab(t, fmt.Sprintf(`set -e; cd /run/containerd/runsc/k8s.io; id=%s; name=${id}_sandbox:$id
				runsc --root=$PWD %s $id
				record=$(cat $name.state)
				runsc --root=$PWD %s $id
				printf %%s "$record" >$name.state
				touch $name.changing`, sandbox.ID, commands.recorded, commands.unrecorded))
			must(t, files.Hold.Write(sleepwire.Hold{UID: "a-fork", Brief: true}))

			testenv.Eventually(t, func() error {
				if files.Hold.Exists() {
					return fmt.Errorf("the node agent has not released %s", files.Dir)
				}
				return nil
			})
			// A request to a sandbox that is still paused would wait for ever.
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err = c.sandbox.Exec(ctx, client.Command{Args: []string{"true"}})
			must(t, err)
			c.expectSame()
			c.expectOneHistory()
		})
	}
}
