package e2b

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/kube/volumestore"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Only a pod can reach a PersistentVolumeClaim. So these calls work through a helper: a sandbox of the template `base`
// that has the volume, is in no list, and ends helperSeconds after the last call.
const (
	volumeFilesPath = "/volumecontent"
	helperMount     = "/volume"
	helperSeconds   = 60
)

// volumeFiles returns a call that does one thing to a volume's files, and answers with a status if that succeeds.
func (a *API) volumeFiles(verb guestwire.VolumeVerb, status int) func(*call) error {
	return func(c *call) error {
		asked, err := volumeCallOf(c, verb)
		if err != nil {
			return err
		}
		helper, release, err := a.startHelper(c)
		if err != nil {
			return err
		}
		defer release()
		if c.Method == http.MethodPut {
			if err := helper.Upload(c.Context(), path.Join(helperMount, path.Join("/", asked.Path)), c.Body); err != nil {
				return err
			}
		}
		return relayVolumeCall(c, helper, asked, status)
	}
}

func volumeCallOf(c *call, verb guestwire.VolumeVerb) (asked guestwire.VolumeCall, err error) {
	if c.Method == http.MethodPatch {
		err = c.decode(&asked)
	}
	q := query{values: c.URL.Query()}
	asked.Verb, asked.Root, asked.Path = verb, helperMount, q.values.Get("path")
	asked.Depth, asked.Parents = int(q.number("depth", 1)), q.values.Get("force") == "true"
	if q.values.Has("uid") {
		asked.UID = new(int(q.number("uid", 0)))
	}
	if q.values.Has("gid") {
		asked.GID = new(int(q.number("gid", 0)))
	}
	if q.values.Has("mode") {
		asked.Mode = new(uint32(q.number("mode", 0)))
	}
	if asked.Path == "" {
		q.refuse("path", "a path in the volume, such as /")
	}
	return asked, cmp.Or(err, q.err)
}

// startHelper keeps the helper alive until release is called.
func (a *API) startHelper(c *call) (helper *client.Sandbox, release func(), err error) {
	volume, err := a.findVolume(c)
	if err != nil {
		return nil, nil, err
	}
	from, err := a.resolve(c.Context(), c.key.Namespace, baseTemplate)
	if err != nil {
		return nil, nil, err
	}
	mounts, _ := volumes.Encode([]volumes.Mount{{Name: volume.Name, Path: helperMount}}) // The name has been checked.
	starting, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	name := volumestore.HelperName(volume)
	o := order{
		key: c.key, from: from, name: name, idempotencyKey: name, volumes: mounts,
		record: record{Timeout: helperSeconds, Helper: true},
	}
	s, err := a.start(starting, o)
	for errors.Is(err, errBeingDeleted) && starting.Err() == nil { // The last helper has just expired.
		time.Sleep(200 * time.Millisecond)
		s, err = a.start(starting, o)
	}
	if err == nil {
		helper, err = a.paddock.Attach(starting, client.AttachOptions{Namespace: s.Namespace, Name: s.Name})
	}
	if err != nil {
		return nil, nil, err
	}
	ctx, stop := context.WithCancel(c.Context())
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-time.After(helperSeconds * time.Second / 3):
				_ = a.update(ctx, s, func() { s.runFor(helperSeconds) }) // If the helper ends, the call says so.
			case <-ctx.Done():
				return
			}
		}
	})
	return helper, func() { stop(); renewing.Wait() }, nil
}

// relayVolumeCall answers with what the guest prints, as it comes.
func relayVolumeCall(c *call, helper *client.Sandbox, asked guestwire.VolumeCall, status int) error {
	text, _ := json.Marshal(asked) // It has nothing that cannot be encoded.
	answer, complaint := &lateAnswer{call: c, status: status, isFile: asked.Verb == guestwire.VolumeRead}, &firstBytes{}
	result, err := helper.Exec(c.Context(), client.Command{
		Args: []string{guestwire.Program, "volume", string(text)}, Stdout: answer, Stderr: complaint,
	})
	switch {
	case err == nil && result.ExitCode == 0:
		answer.begin()
		return nil
	case answer.begun:
		panic(http.ErrAbortHandler) // Otherwise half a file would pass for a whole one.
	case err != nil:
		return err
	}
	statuses := map[int]int{
		guestwire.VolumeExitMissing: http.StatusNotFound, guestwire.VolumeExitExists: http.StatusConflict,
		guestwire.VolumeExitForbidden: http.StatusForbidden,
	}
	return refusal(cmp.Or(statuses[result.ExitCode], http.StatusBadRequest), "%s", strings.TrimSpace(complaint.text.String()))
}

// lateAnswer delays the status until the first byte of the body, so that a call which fails before then can still
// return an error.
type lateAnswer struct {
	call          *call
	status        int
	isFile, begun bool
}

func (l *lateAnswer) begin() {
	if l.begun {
		return
	}
	l.begun, l.call.entry.Status = true, l.status
	header := l.call.w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	if header.Set("Content-Type", "application/json"); l.isFile {
		header.Set("Content-Type", "application/octet-stream")
	}
	l.call.w.WriteHeader(l.status)
}

func (l *lateAnswer) Write(p []byte) (int, error) {
	l.begin()
	return l.call.w.Write(p)
}

// firstBytes keeps the start of what a sandbox prints.
type firstBytes struct{ text bytes.Buffer }

func (f *firstBytes) Write(p []byte) (int, error) {
	_, _ = io.CopyN(&f.text, bytes.NewReader(p), int64(1000-f.text.Len()))
	return len(p), nil
}
