// Package egressenv provides the environment variables that commands need for hosts whose TLS egress intercepts: the
// placeholders for the sandbox's secrets, and the path of a CA bundle that trusts egress.
//
// It queries egress before each command. So a warm claim, a fork, a wake or a policy edit takes effect with the next
// command, and nothing has to be pushed to a sandbox.
package egressenv

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	// timeout is longer than egress waits to learn of a new pod. After a request that fails slowly, egress is not
	// queried again until rest has passed. Otherwise every command would wait that long.
	timeout, rest = 3 * time.Second, 15 * time.Second
	maxBytes      = 8 << 20
)

// client ignores the pod's proxy variables. It keeps no idle connection, which a memory snapshot would capture.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: timeout}

// Source fetches the variables from egress. It keeps the last response, to use when egress does not answer.
type Source struct {
	bundle bundle

	mu          sync.Mutex
	environment egresswire.Environment
	// Calls to Variables that began no later than current reuse environment, and do not query egress again.
	current time.Time
}

// New returns a Source that keeps its CA bundle in dir.
func New(dir string, gate *gate.Gate) *Source { return &Source{bundle: bundle{dir: dir, gate: gate}} }

// Variables returns the variables for a command that is about to start. There are none in a pod that does not use the
// egress proxy.
func (s *Source) Variables() map[string]string {
	variables, egress := map[string]string{}, os.Getenv(egresswire.EnvEgress)
	if egress == "" {
		return variables
	}
	wanted := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	// Commands that start at the same time share one request to egress.
	if s.current.Before(wanted) {
		s.ask(egress)
	}
	if s.environment.Authority != "" {
		if path, err := s.bundle.with(s.environment.Authority, egress); err != nil {
			slog.Warn("cannot write the file of trusted authorities, so programs will refuse the hosts that get secrets", "error", err)
		} else {
			for _, name := range trustVariables {
				variables[name] = path
			}
		}
	}
	maps.Copy(variables, s.environment.Variables)
	return variables
}

func (s *Source) ask(egress string) {
	s.current = time.Now()
	var answer egresswire.Environment
	text, err := get(egress, egresswire.EnvironmentPath)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	if err == nil {
		s.environment = answer
		return
	}
	slog.Warn("egress gives no placeholders, so commands get the last ones", "error", err)
	if time.Since(s.current) > timeout/2 {
		s.current = time.Now().Add(rest)
	}
}

func get(egress, path string) ([]byte, error) {
	response, err := client.Get("http://" + egress + path) //nolint:noctx // The client has a timeout.
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxBytes))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.200s", response.Status, text)
	}
	return text, err
}
