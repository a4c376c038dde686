// Package native serves Paddock's own HTTP API for commands and files, which package guestwire defines.
package native

import (
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/commands"
	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// Handler serves that API.
type Handler struct {
	Commands  *commands.Table
	Files     *files.Service
	Activity  func(processesOnly bool) (guestwire.Activity, error)
	Usage     func() (guestwire.Usage, error)
	Variables *variables.Store
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + strings.TrimSuffix(r.URL.Path, guestwire.AsUserSuffix) {
	case "GET " + guestwire.ExecPath, "GET " + guestwire.TerminalPath:
		h.stream(w, r)
	case "GET " + guestwire.FilePath:
		h.sendFile(w, r)
	case "PUT " + guestwire.FilePath:
		h.takeFile(w, r)
	case "GET " + guestwire.FolderPath:
		h.sendFolder(w, r)
	case "PUT " + guestwire.FolderPath:
		h.takeFolder(w, r)
	case "GET " + guestwire.ListPath:
		h.list(w, r)
	case "POST " + guestwire.ProcessesPath:
		h.startInBackground(w, r)
	case "GET " + guestwire.ProcessesPath:
		h.listBackground(w)
	case "GET " + guestwire.OutputPath:
		h.withProcess(w, r, follow)
	case "POST " + guestwire.SignalPath:
		h.withProcess(w, r, signal)
	case "GET " + guestwire.TunnelPath:
		tunnel(w, r)
	case "GET " + guestwire.HistoryPath:
		reply.JSON(w, http.StatusOK, h.Commands.History())
	case "GET " + guestwire.ActivityPath:
		h.sendActivity(w, r)
	case "GET " + guestwire.UsagePath:
		h.sendUsage(w)
	case "PUT " + guestwire.VariablesPath:
		h.addVariables(w, r)
	default:
		reply.NoSuchCall(w, r)
	}
}

func (h Handler) sendUsage(w http.ResponseWriter) {
	usage, err := h.Usage()
	if err != nil {
		reply.Refuse(w, http.StatusInternalServerError, "cannot measure the memory in use: %v", err)
		return
	}
	reply.JSON(w, http.StatusOK, usage)
}

func (h Handler) sendActivity(w http.ResponseWriter, r *http.Request) {
	seen, err := h.Activity(r.URL.Query().Has(guestwire.ProcessesOnlyParam))
	if err != nil {
		reply.Refuse(w, http.StatusInternalServerError, "cannot list the processes: %v", err)
		return
	}
	reply.JSON(w, http.StatusOK, seen)
}
