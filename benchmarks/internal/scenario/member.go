package scenario

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/paddock-sandbox/paddock/client"
)

// memberSetUp is a script that writes a member's file and starts a process with the member's value in its environment,
// and so in its memory. The value is passed on stdin to keep it out of the guest's command history. The full path to
// sleep makes BusyBox start a new program, whose /proc/PID/environ then shows the value.
const memberSetUp = `read -r VALUE && echo "$1" >"$1" || exit; export VALUE; /bin/sleep 2000000000 </dev/null >/dev/null 2>&1 & echo $!`

var errWrongState = errors.New("it lacks its own process or file")

// member is one sandbox of the fleet, with the random file name and value that only this sandbox should hold.
type member struct {
	sandbox          *sdk.Sandbox
	file, value, pid string
}

// newMember claims a sandbox, and creates its file and its process with a single command.
func (s *stage) newMember(ctx context.Context) (member, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	sandbox, err := s.SDK.Claim(ctx, sdk.ClaimOptions{Namespace: s.namespace, Pool: warmPool, Lease: sdk.NoLease})
	if err != nil {
		return member{}, err
	}
	m := member{sandbox: sandbox, file: rand.Text(), value: rand.Text()}
	var stdout, stderr strings.Builder
	result, err := sandbox.Exec(ctx, sdk.Command{
		Args: []string{"sh", "-c", memberSetUp, "sh", m.file}, Stdin: strings.NewReader(m.value + "\n"), Stdout: &stdout, Stderr: &stderr,
	})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit code %d: %s", result.ExitCode, &stderr)
	}
	if err != nil {
		return member{}, errors.Join(fmt.Errorf("set up sandbox %s: %w", sandbox.Name(), err), sandbox.Release(ctx))
	}
	m.pid = strings.TrimSpace(stdout.String())
	return m, nil
}

// check verifies, with a single command, that the sandbox still has its file and its process.
func (m member) check(ctx context.Context, output *timedOutput) error {
	var stderr strings.Builder
	if _, err := m.sandbox.Exec(ctx, sdk.Command{Args: []string{"cat", m.file, "/proc/" + m.pid + "/environ"}, Stdout: output, Stderr: &stderr}); err != nil {
		if _, lost := errors.AsType[*sdk.LostError](err); lost {
			err = fmt.Errorf("%w: %w", errWrongState, err)
		}
		return fmt.Errorf("sandbox %s: %w", m.sandbox.Name(), err)
	}
	if text := output.text.String(); !strings.HasPrefix(text, m.file+"\n") || !strings.Contains(text, "VALUE="+m.value+"\x00") {
		return fmt.Errorf("sandbox %s: %w: %q", m.sandbox.Name(), errWrongState, &stderr)
	}
	return nil
}
