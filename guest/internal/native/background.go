package native

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"syscall"

	"github.com/coder/websocket"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// startInBackground answers once the process has started, or failed to.
func (h Handler) startInBackground(w http.ResponseWriter, r *http.Request) {
	var start guestwire.Start
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, guestwire.MaxFrame)).Decode(&start); err != nil {
		reply.Refuse(w, http.StatusBadRequest, "cannot read the command: %v", err)
		return
	}
	switch command, err := h.Commands.Background(r.URL.Query().Get(guestwire.IDParam), specOf(start, r)); {
	case errors.Is(err, commands.ErrFull):
		reply.Refuse(w, http.StatusTooManyRequests, "%v", err)
	case err != nil:
		reply.Refuse(w, http.StatusConflict, "%v", err)
	default:
		reply.JSON(w, http.StatusOK, command.Record())
	}
}

func (h Handler) listBackground(w http.ResponseWriter) {
	records := []guestwire.Record{}
	for _, command := range h.Commands.InBackground() {
		records = append(records, command.Record())
	}
	reply.JSON(w, http.StatusOK, records)
}

func (h Handler) withProcess(
	w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter, *http.Request, *commands.Process),
) {
	query := r.URL.Query()
	id := query.Get(guestwire.IDParam)
	pid, _ := strconv.Atoi(query.Get(guestwire.PIDParam))
	switch command := cmp.Or(h.Commands.ByID(id), h.Commands.ByPID(pid)); {
	case command != nil:
		serve(w, r, command)
	case query.Has(guestwire.PIDParam):
		reply.Refuse(w, http.StatusNotFound, "no running command has the PID %.20q", query.Get(guestwire.PIDParam))
	default:
		reply.Refuse(w, http.StatusNotFound, "there is no background process %.64q; it may have been lost with the sandbox's memory", id)
	}
}

func signal(w http.ResponseWriter, r *http.Request, command *commands.Process) {
	number, err := strconv.Atoi(r.URL.Query().Get(guestwire.SignalParam))
	if err != nil || number < 1 || number > 64 {
		reply.Refuse(w, http.StatusBadRequest, "the signal must be a number from 1 to 64")
		return
	}
	command.Signal(syscall.Signal(number))
	reply.JSON(w, http.StatusOK, command.Record())
}

func follow(w http.ResponseWriter, r *http.Request, command *commands.Process) {
	offset, _ := strconv.ParseInt(r.URL.Query().Get(guestwire.OffsetParam), 10, 64)
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has already written the error response.
	}
	conn, ctx := guestwire.NewConn(ws), ws.CloseRead(r.Context())
	defer conn.Close()
	go keepAlive(ctx, conn)
	for ctx.Err() == nil && err == nil {
		switch piece, more := command.Output.Next(offset); {
		case piece.Offset > offset:
			err, offset = conn.SendJSON(ctx, guestwire.KindSkipped, piece.Offset-offset), piece.Offset
		case piece.Bytes != nil:
			err, offset = conn.Send(ctx, piece.Kind, piece.Bytes), offset+int64(len(piece.Bytes))
		case more == nil:
			sendExit(ctx, conn, command.Wait())
			return
		default:
			select {
			case <-more:
			case <-ctx.Done():
			}
		}
	}
}
