package client

import (
	"context"
	"errors"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// History is what a sandbox has done, as far as the caller can see it.
type History struct {
	Commands []ProcessInfo
	Visits   []Visit
	// Missing has a sentence for each part that could not be read or was not recorded, with the cause.
	Missing []string
}

// History returns Commands and Visits together, and says what they lack. It fails only if neither can be read.
func (s *Sandbox) History(ctx context.Context) (History, error) {
	var history History
	var commandsErr error
	history.Commands, commandsErr = s.commandsForHistory(ctx)
	if _, lost := errors.AsType[*LostError](commandsErr); lost {
		return History{}, commandsErr
	}
	visits, gaps, visitsErr := s.visits(ctx)
	if commandsErr != nil && visitsErr != nil {
		return History{}, errors.Join(commandsErr, visitsErr)
	}
	for _, err := range []error{commandsErr, visitsErr} {
		if err != nil {
			history.Missing = append(history.Missing, err.Error())
		}
	}
	history.Visits, history.Missing = visits, append(history.Missing, gaps...)
	return history, nil
}

// passiveCommandsTimeout keeps a guest that stalls from using up the caller's time, and so from hiding its hosts.
const passiveCommandsTimeout = 5 * time.Second

func (s *Sandbox) commandsForHistory(ctx context.Context) ([]ProcessInfo, error) {
	if !s.passive {
		return s.Commands(ctx)
	}
	if sandbox, err := s.object(ctx); err == nil {
		// A Sandbox that reports no phase may still be running, so its guest is asked.
		if phase := api.PhaseOf(sandbox.Status.Conditions); phase != "" && phase != api.PhaseRunning {
			return nil, errors.New("the commands can be read only while the sandbox runs, because it keeps that record itself")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, passiveCommandsTimeout)
	defer cancel()
	return s.Commands(ctx)
}

// Commands returns the latest 1,000 commands that anyone has run through the guest, oldest first. The sandbox itself
// keeps this record, so the call wakes it, the record goes when its files do, and hostile code can falsify it.
func (s *Sandbox) Commands(ctx context.Context) ([]ProcessInfo, error) {
	return s.records(ctx, guestwire.HistoryPath)
}

// Visits returns the hosts that the sandbox has asked egress for, oldest first. Egress keeps this record, so the call
// does not wake the sandbox, and the sandbox cannot falsify it. In Cilium mode it has only the hosts that pass through
// the proxy. History also says when the list is incomplete.
func (s *Sandbox) Visits(ctx context.Context) ([]Visit, error) {
	visits, _, err := s.visits(ctx)
	return visits, err
}
