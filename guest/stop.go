package guest

import (
	"context"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	// farewellTime is how long the guest waits for responses in flight before it exits.
	farewellTime = 200 * time.Millisecond
	// restoreInterval is how often a frozen guest polls for a restore, since no new connection may arrive to reveal
	// one.
	restoreInterval = 50 * time.Millisecond
)

// awaitSignal forwards signals to the main command until it exits. With no main command, it waits for SIGTERM or
// SIGINT.
func (s *sandbox) awaitSignal(signals <-chan os.Signal) (int, error) {
	for {
		select {
		case failed := <-s.failed:
			return failed.code, failed.err
		case code := <-s.mainExited:
			return code, nil
		case sig := <-signals:
			if child := s.mainCommand(); child != nil {
				child.Signal(sig.(syscall.Signal))
			} else if sig == syscall.SIGTERM || sig == syscall.SIGINT {
				return 0, nil
			}
		}
	}
}

// awaitStop is awaitSignal for a guest that keeps folders, which must outlast the kubelet's signal until they are saved.
func (s *sandbox) awaitStop(signals <-chan os.Signal) (int, error) {
	stopSignal, terminatedPod := syscall.SIGTERM, ""
	for {
		select {
		case failed := <-s.failed:
			return failed.code, failed.err
		case code := <-s.mainExited:
			s.outlastTermination(terminatedPod)
			s.outlastFreeze()
			return code, nil
		case <-s.keeper.Freezes():
			go s.watchWhileFrozen()
		case <-s.keeper.Stopped():
			defer s.finishAnswers()
			return s.stopMain(stopSignal), nil
		case sig := <-signals:
			// An image can set its own STOPSIGNAL, so treat every signal but these two as a request to stop.
			if sig != syscall.SIGHUP && sig != syscall.SIGUSR2 {
				stopSignal, terminatedPod = sig.(syscall.Signal), os.Getenv(egresswire.EnvPodUID)
				slog.Info("the guest stops once its node has saved the files", "signal", sig.String())
			} else if child := s.mainCommand(); child != nil {
				child.Signal(sig.(syscall.Signal))
			}
		}
	}
}

// outlastTermination waits for the save of a pod that is going, whose files the kubelet deletes once the guest exits.
// The wait also ends if the sandbox's memory is restored into another pod.
func (s *sandbox) outlastTermination(podUID string) {
	for podUID != "" && s.restores.settle() == nil && podUID == os.Getenv(egresswire.EnvPodUID) {
		select {
		case <-s.keeper.Stopped():
			return
		case <-time.After(restoreInterval):
		}
	}
}

// outlastFreeze delays the guest's exit until a save in progress has finished.
func (s *sandbox) outlastFreeze() {
	if frozen := s.keeper.Frozen(); frozen != nil {
		select {
		case <-frozen.Done():
		case <-s.keeper.Stopped():
		}
	}
	s.finishAnswers()
}

func (s *sandbox) watchWhileFrozen() {
	for frozen := s.keeper.Frozen(); frozen != nil && frozen.Err() == nil; time.Sleep(restoreInterval) {
		if err := s.restores.settle(); err != nil {
			s.failed <- failure{exitFailure, err}
			return
		}
	}
}

// stopMain signals the main command and waits for it. A frozen command is not signalled, because the files have been
// saved and anything it wrote while exiting would be lost.
func (s *sandbox) stopMain(sig syscall.Signal) int {
	child := s.mainCommand()
	if child == nil || s.keeper.Frozen() != nil {
		return 0
	}
	child.Signal(sig)
	select {
	case code := <-s.mainExited:
		return code
	case <-time.After(s.opts.stopGrace):
		return guestwire.CodeKilled
	}
}

// finishAnswers shuts the servers down gracefully, so that the node gets the response to its stop call and waiting
// callers learn that their requests were not run.
func (s *sandbox) finishAnswers() {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	_ = s.portServer.Shutdown(ctx)
	_ = s.saveServer.Shutdown(ctx)
}
