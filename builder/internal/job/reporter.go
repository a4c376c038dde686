package job

import (
	"context"
	"encoding/json"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

const (
	// The log is in the build's status, where any router and kubectl can read it. These bound what that costs etcd.
	maxLogBytes, maxLineBytes = 64 << 10, 1000
	reportEvery               = time.Second
	// lineOverhead stands for a line's quotes and its comma.
	lineOverhead = 3
	// linesInError is how much of a failed step's output its error repeats.
	linesInError = 10
)

// terminalCodes matches colours, cursor movements and the other control characters but for the tab.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0a-\x1f\x7f-\x9f]`)

// reporter keeps a build's status, and writes it while it changes. As a Writer it takes a step's output.
type reporter struct {
	kube  kubeclient.Client
	build *v1alpha1.SandboxBuild
	stop  chan struct{}
	saver sync.WaitGroup

	mu      sync.Mutex
	status  v1alpha1.SandboxBuildStatus
	changed bool
	// logBytes is the size of status.Log, and outputLines how many of its last lines a step has printed.
	logBytes, outputLines int
	// partial is the line that has not ended. returned means that the next text replaces it, as in a progress bar.
	partial  []byte
	returned bool
}

func startReporter(kube kubeclient.Client, build *v1alpha1.SandboxBuild) *reporter {
	r := &reporter{kube: kube, build: build, stop: make(chan struct{}), status: *build.Status.DeepCopy()}
	for _, line := range r.status.Log {
		r.logBytes += len(line) + lineOverhead
	}
	r.saver.Go(func() {
		for {
			select {
			case <-time.After(reportEvery):
				_ = r.save() // The next write has the same lines.
			case <-r.stop:
				return
			}
		}
	})
	return r
}

// close writes the last status. If that fails, the build is run again, and finds its steps done.
func (r *reporter) close() {
	close(r.stop)
	r.saver.Wait()
	if err := retry.OnError(retry.DefaultBackoff, func(error) bool { return true }, r.save); err != nil {
		slog.Warn("cannot write a build's status", "namespace", r.build.Namespace, "build", r.build.Name, "error", err)
	}
}

func (r *reporter) save() error {
	r.mu.Lock()
	changed := r.changed
	r.changed = false
	// The UID keeps the patch off a later build of the same name.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": r.build.UID}, "status": r.status})
	r.mu.Unlock()
	if !changed {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	name := &v1alpha1.SandboxBuild{ObjectMeta: metav1.ObjectMeta{Namespace: r.build.Namespace, Name: r.build.Name}}
	err := kubeclient.IgnoreNotFound(r.kube.Status().Patch(ctx, name, kubeclient.RawPatch(types.MergePatchType, patch)))
	if err != nil {
		r.change(func() {})
	}
	return err
}

func (r *reporter) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	r.changed = true
}

func (r *reporter) Write(output []byte) (int, error) {
	r.change(func() {
		for _, b := range output {
			switch {
			case b == '\n':
				r.endLine()
			case b == '\r':
				r.returned = true
			case r.returned:
				r.partial, r.returned = append(r.partial[:0], b), false
			case len(r.partial) < maxLineBytes:
				r.partial = append(r.partial, b)
			}
		}
	})
	return len(output), nil
}

func (r *reporter) endLine() {
	r.add(string(r.partial))
	r.partial, r.returned, r.outputLines = r.partial[:0], false, r.outputLines+1
}

func (r *reporter) endPartialLine() {
	if len(r.partial) > 0 {
		r.endLine()
	}
}

func (r *reporter) add(line string) {
	line = terminalCodes.ReplaceAllString(strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], "?"), "")
	r.status.Log, r.logBytes = append(r.status.Log, line), r.logBytes+len(line)+lineOverhead
	for r.logBytes > maxLogBytes {
		r.logBytes -= len(r.status.Log[0]) + lineOverhead
		r.status.Log, r.status.DroppedLines = r.status.Log[1:], r.status.DroppedLines+1
	}
}

// say adds a line of the builder's own.
func (r *reporter) say(text string) {
	r.change(func() {
		r.endPartialLine()
		r.add("==> " + strings.ReplaceAll(text, "\n", " "))
		r.outputLines = 0
	})
}

// lastOutput returns the end of what has been printed since the builder last spoke.
func (r *reporter) lastOutput() (text string) {
	r.change(func() {
		r.endPartialLine()
		text = strings.Join(r.status.Log[max(len(r.status.Log)-min(r.outputLines, linesInError), 0):], "\n")
	})
	if text == "" {
		return "nothing"
	}
	return text
}

func (r *reporter) setImage(image string) { r.change(func() { r.status.Image = image }) }

func (r *reporter) finish(phase v1alpha1.BuildPhase, step int, message string) {
	r.change(func() {
		r.endPartialLine()
		r.status.Phase, r.status.FailedStep, r.status.Ended = phase, int32(step), new(metav1.Now())
		r.status.Message = strings.ToValidUTF8(message[:min(len(message), 16<<10)], "?")
	})
}
