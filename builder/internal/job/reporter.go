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
	// The log is stored in the build's status, where kubectl and every router replica can read it. These limits bound
	// the size and the frequency of the writes to etcd.
	maxLogBytes, maxLineBytes = 64 << 10, 1000
	reportEvery               = time.Second
	// lineOverhead is the bytes that JSON adds to each line: two quotes and a comma.
	lineOverhead = 3
	// linesInError is how many of a failed step's last output lines are quoted in its error.
	linesInError = 10
)

// terminalCodes matches escape sequences for colour and cursor movement, and every control character except the tab.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0a-\x1f\x7f-\x9f]`)

// reporter holds a build's status in memory, and saves it every reportEvery if it has changed. It is also the io.Writer
// that adds a step's output to the log.
type reporter struct {
	kube  kubeclient.Client
	build *v1alpha1.SandboxBuild
	stop  chan struct{}
	saver sync.WaitGroup

	mu      sync.Mutex
	status  v1alpha1.SandboxBuildStatus
	changed bool
	// logBytes is the size of status.Log. outputLines counts the lines of step output since the builder's last message.
	logBytes, outputLines int
	// partial is the current line, whose newline has not arrived yet. returned is true after a carriage return: the
	// next text then overwrites partial, as a progress bar expects.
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
				_ = r.save() // If this fails, the next save includes the same lines.
			case <-r.stop:
				return
			}
		}
	})
	return r
}

// close stops the periodic saves and saves the final status. If that fails, the queue runs the build again, and that
// attempt finds the finished steps in the cache.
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
	// With the UID in it, the patch cannot apply to a newer build that has the same name.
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
		// Mark the status as changed again, so that the next save retries.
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

// say adds a message from the builder to the log. Its prefix tells it apart from a step's output.
func (r *reporter) say(text string) {
	r.change(func() {
		r.endPartialLine()
		r.add("==> " + strings.ReplaceAll(text, "\n", " "))
		r.outputLines = 0
	})
}

// lastOutput returns the last lines of step output since the builder's last message, or the word "nothing".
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
