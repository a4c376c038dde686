package server

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/guest/internal/backlog"
	"github.com/paddock-sandbox/paddock/guest/internal/journal"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

// maxJobs bounds the memory that output takes. The oldest job that has ended makes way.
const maxJobs, maxJobID = 64, 64

// job is a background process. It belongs to no connection.
type job struct {
	id      string
	entry   *journal.Entry
	output  backlog.Backlog
	signals chan syscall.Signal
	ended   chan struct{}
}

type jobs struct {
	mu   sync.Mutex
	list []*job
}

func (j *jobs) all() []*job {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.list)
}

// addJob answers the request, and returns nil, if it cannot.
func (s *server) addJob(w http.ResponseWriter, r *http.Request, args []string) *job {
	id := r.URL.Query().Get(guestwire.IDParam)
	s.jobs.mu.Lock()
	defer s.jobs.mu.Unlock()
	if id == "" || len(id) > maxJobID || slices.ContainsFunc(s.jobs.list, func(j *job) bool { return j.id == id }) {
		refuse(w, http.StatusConflict, "a process needs an id of 1 to %d bytes that no other has", maxJobID)
		return nil
	}
	if len(s.jobs.list) == maxJobs {
		oldest := slices.IndexFunc(s.jobs.list, func(j *job) bool { return j.entry.Record().Exit != nil })
		if oldest < 0 {
			refuse(w, http.StatusTooManyRequests, "%d background processes are already running; kill one", maxJobs)
			return nil
		}
		s.jobs.list = slices.Delete(s.jobs.list, oldest, oldest+1)
	}
	added := &job{id: id, entry: s.journal.Begin(id, callerOf(r), args), signals: make(chan syscall.Signal), ended: make(chan struct{})}
	s.jobs.list = append(s.jobs.list, added)
	return added
}

// startJob answers once the process has started, or failed to.
func (s *server) startJob(w http.ResponseWriter, r *http.Request) {
	var start guestwire.Start
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, guestwire.MaxFrame)).Decode(&start); err != nil {
		refuse(w, http.StatusBadRequest, "cannot read the command: %v", err)
		return
	}
	j := s.addJob(w, r, start.Args)
	if j == nil {
		return
	}
	started, cmd := make(chan struct{}), s.commandOf(start)
	cmd.Stdout, cmd.Stderr = j.output.Writer(guestwire.KindStdout), j.output.Writer(guestwire.KindStderr)
	cmd.Signals, cmd.Started = j.signals, func() { close(started) }
	go func() {
		j.entry.End(s.processes.Run(context.Background(), cmd))
		j.output.Close()
		close(j.ended)
	}()
	select {
	case <-started:
	case <-j.ended:
	}
	reply(w, http.StatusOK, j.entry.Record())
}

func (s *server) listJobs(w http.ResponseWriter) {
	records := []guestwire.Record{}
	for _, j := range s.jobs.all() {
		records = append(records, j.entry.Record())
	}
	reply(w, http.StatusOK, records)
}

func (s *server) withJob(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter, *http.Request, *job)) {
	id := r.URL.Query().Get(guestwire.IDParam)
	for _, j := range s.jobs.all() {
		if j.id == id {
			serve(w, r, j)
			return
		}
	}
	refuse(w, http.StatusNotFound, "there is no background process %.64q; it may have been lost with the sandbox's memory", id)
}

func signalJob(w http.ResponseWriter, r *http.Request, j *job) {
	number, err := strconv.Atoi(r.URL.Query().Get(guestwire.SignalParam))
	if err != nil || number < 1 || number > 64 {
		refuse(w, http.StatusBadRequest, "the signal must be a number from 1 to 64")
		return
	}
	select {
	case j.signals <- syscall.Signal(number):
	case <-j.ended:
	}
	reply(w, http.StatusOK, j.entry.Record())
}

func followJob(w http.ResponseWriter, r *http.Request, j *job) {
	offset, _ := strconv.ParseInt(r.URL.Query().Get(guestwire.OffsetParam), 10, 64)
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	conn, ctx := guestwire.NewConn(ws), ws.CloseRead(r.Context())
	defer conn.Close()
	go keepAlive(ctx, conn)
	for ctx.Err() == nil && err == nil {
		switch piece, more := j.output.Next(offset); {
		case piece.Offset > offset:
			err, offset = conn.SendJSON(ctx, guestwire.KindSkipped, piece.Offset-offset), piece.Offset
		case piece.Bytes != nil:
			err, offset = conn.Send(ctx, piece.Kind, piece.Bytes), offset+int64(len(piece.Bytes))
		case more == nil:
			sendExit(ctx, conn, *j.entry.Record().Exit)
			return
		default:
			select {
			case <-more:
			case <-ctx.Done():
			}
		}
	}
}
