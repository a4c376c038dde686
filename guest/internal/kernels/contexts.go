// Package kernels is the guest's service for running code. It manages named contexts, each with a Jupyter kernel that
// runs cells of code and keeps their state. It knows nothing of HTTP.
//
// The guest talks to each kernel through bridge.py, an embedded Python program. So any image with ipykernel works, and
// large results use the memory of a process that the memory guard can kill, not the guest's own memory.
package kernels

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/journal"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
)

const maxContexts = 16

// The reasons for which the service refuses.
var (
	ErrInvalid   = errors.New("bad request")
	ErrNoContext = errors.New("the sandbox has no such context")
	ErrNoKernel  = errors.New("the sandbox's image has no kernel")
	ErrFull      = errors.New("the interpreter is full")
)

// Context is a session in which cells share their state. It has a language and a working folder.
type Context struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Dir      string `json:"cwd"`
}

// record is a context as the Service keeps it. It outlives its kernels.
type record struct {
	Context
	// Default marks the context that runs its language's cells when they name no context.
	Default bool `json:"default,omitempty"`
	// HasState means that a cell has run since the context was created or restarted. If the kernel is then replaced,
	// the caller must be warned that the state is lost.
	HasState bool `json:"hasState,omitempty"`

	kernel *kernel
	// lastEnding is why the last kernel that had run a cell ended. It is empty if that happened under an earlier guest
	// process.
	lastEnding string
}

// Options are a Service's dependencies and settings.
type Options struct {
	Processes *process.Supervisor
	History   *journal.Journal
	Variables *variables.Store
	Gate      *gate.Gate
	// Dir is the work folder. StateDir, if set, is where the list of contexts is stored, so that it survives a restart
	// of the container.
	Dir, StateDir string
}

// Service holds a sandbox's contexts.
type Service struct {
	opts    Options
	resumed bool
	cells   chan struct{} // one token for each cell that runs or waits
	saving  sync.Mutex

	// mu guards the records. It must not be held while waiting for the gate, because a save calls Unused while the gate
	// is closed.
	mu      sync.Mutex
	records []*record
}

// Open returns a Service with the contexts that the state folder has. It starts no kernel.
func Open(opts Options) *Service {
	s := &Service{opts: opts, cells: make(chan struct{}, maxCells)}
	s.records, s.resumed = load(opts.StateDir)
	return s
}

// Resumed reports whether an earlier guest process of this sandbox stored a list of contexts.
func (s *Service) Resumed() bool { return s.resumed }

var languageName = regexp.MustCompile(`^[a-z0-9+#._-]{1,32}$`)

func languageOf(name string) (string, error) {
	switch name = strings.ToLower(strings.TrimSpace(name)); {
	case name == "":
		return "python", nil
	case name == "js":
		return "javascript", nil
	case name == "ts":
		return "typescript", nil
	case !languageName.MatchString(name):
		return "", fmt.Errorf("%w: %.40q is not the name of a language, such as python or bash", ErrInvalid, name)
	}
	return name, nil
}

// Warm starts a language's default context, and returns once it is ready to run a cell.
func (s *Service) Warm(language string) error {
	_, err := s.open(context.Background(), record{Context: Context{Language: language, Dir: s.opts.Dir}, Default: true})
	return err
}

// Create adds a context, and returns once it is ready to run a cell. dir must be absolute.
func (s *Service) Create(ctx context.Context, language, dir string) (Context, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Context{}, fmt.Errorf("%w: the sandbox has no folder %.300q; make it first", ErrInvalid, dir)
	}
	r, err := s.open(ctx, record{Context: Context{Language: language, Dir: dir}})
	if err != nil {
		return Context{}, err
	}
	return r.Context, nil
}

// open adds a context and waits for its kernel to start. If wanted is a default context that already exists, it uses
// that one.
func (s *Service) open(ctx context.Context, wanted record) (r *record, err error) {
	if wanted.Language, err = languageOf(wanted.Language); err != nil {
		return nil, err
	}
	r, added, err := s.add(wanted)
	if err != nil {
		return nil, err
	}
	if added && r.Default {
		// Other callers may be waiting for the same kernel, so do not remove the context if this caller disconnects.
		ctx = context.WithoutCancel(ctx)
	}
	if _, err = s.kernelOf(ctx, r); err != nil && added {
		s.remove(r)
	} else if added {
		s.save()
	}
	return r, err
}

func (s *Service) add(wanted record) (r *record, added bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.records {
		if wanted.Default && r.Default && r.Language == wanted.Language {
			return r, false, nil
		}
	}
	if len(s.records) == maxContexts {
		return nil, false, fmt.Errorf("%w: a sandbox can have %d contexts; remove one", ErrFull, maxContexts)
	}
	wanted.ID = strings.ToLower(rand.Text())
	s.records = append(s.records, &wanted)
	return &wanted, true, nil
}

func (s *Service) find(id string) (*record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.records, func(r *record) bool { return r.ID == id }); i >= 0 {
		return s.records[i], nil
	}
	return nil, fmt.Errorf("%w: %.64q; list the contexts, or create one", ErrNoContext, id)
}

// List returns the contexts, oldest first.
func (s *Service) List() []Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	contexts := make([]Context, len(s.records))
	for i, r := range s.records {
		contexts[i] = r.Context
	}
	return contexts
}

// Restart gives a context a new kernel, and returns once that is ready to run a cell.
func (s *Service) Restart(ctx context.Context, id string) error {
	r, err := s.find(id)
	if err != nil {
		return err
	}
	s.mu.Lock()
	old := r.kernel
	r.kernel, r.HasState = nil, false
	s.mu.Unlock()
	if old != nil {
		old.stop("its context was restarted")
	}
	s.save()
	_, err = s.kernelOf(ctx, r)
	return err
}

// Remove ends a context and its kernel.
func (s *Service) Remove(id string) error {
	r, err := s.find(id)
	if err == nil {
		s.remove(r)
		s.save()
	}
	return err
}

func (s *Service) remove(r *record) {
	s.mu.Lock()
	s.records = slices.DeleteFunc(s.records, func(other *record) bool { return other == r })
	old := r.kernel
	s.mu.Unlock()
	if old != nil {
		old.stop("its context was removed")
	}
}

// Unused returns the PID of the bridge of each kernel that has run no cell. Ending such a kernel loses no state.
func (s *Service) Unused() (pids []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.records {
		if k := r.kernel; k != nil && !k.used && !k.hasEnded() {
			pids = append(pids, int(k.pid.Load()))
		}
	}
	return pids
}

// kernelOf returns a context's kernel once it has started, and starts one if there is none.
func (s *Service) kernelOf(ctx context.Context, r *record) (*kernel, error) {
	for {
		k, err := s.ensureKernel(r)
		if err != nil {
			return nil, err
		}
		select {
		case <-k.started:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		s.mu.Lock()
		replaced := r.kernel != k
		s.mu.Unlock()
		if !replaced {
			return k, k.startErr
		}
	}
}

func (s *Service) ensureKernel(r *record) (_ *kernel, err error) {
	sandboxVariables := s.opts.Variables.ForCommand() // This can wait for egress, so it comes before the lock.
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.records, r) {
		return nil, fmt.Errorf("%w: %q has just been removed", ErrNoContext, r.ID)
	}
	switch k := r.kernel; {
	case k == nil:
	case k.hasEnded():
		if k.used {
			r.lastEnding = k.ending
		}
	case !k.used && !maps.Equal(readAtStart(k.startVariables), readAtStart(sandboxVariables)):
		k.kill(errors.New("the sandbox's variables have changed"))
	default:
		return k, nil
	}
	r.kernel, err = startKernel(s.opts.Processes, r.Context, sandboxVariables)
	return r.kernel, err
}

var startVariable = regexp.MustCompile(`^(PYTHON.*|LD_.*|LC_.*|LANG|TZ|HOME)$`)

// readAtStart returns the variables that Python reads only at startup. Changing one of them needs a new kernel.
func readAtStart(all map[string]string) map[string]string {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(name, _ string) bool { return !startVariable.MatchString(name) })
	return some
}
