package sleep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// reachPatience is how long to retry an unreachable guest. A CNI takes a few seconds to allow traffic from a new agent
// pod.
const reachPatience = 15 * time.Second

var validKey = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,79}$`)

// saveFiles has the guest hand over every folder that it keeps. It leaves the guest frozen.
func (a *Agent) saveFiles(ctx context.Context, d *draft) error {
	keys := foldersToSave(d.pod)
	if len(keys) == 0 {
		return errors.New("its pod has no guest that can hand the files over")
	}
	guest, err := a.freeze(ctx, d)
	if err != nil {
		return err
	}
	// Listing the guest's activity is slow, so do it while the folders are being received.
	answer := make(chan guestwire.Activity, 1)
	go func() {
		activity, err := guest.Activity(ctx)
		if err != nil {
			activity.Processes = 1 // If unsure, warn the user that processes were lost.
		}
		answer <- activity
	}()
	if err := d.receive(ctx, guest, keys); err != nil {
		return err
	}
	activity := <-answer
	d.manifest.Processes = activity.Processes > 0
	if activity.UnkeptFile != "" {
		d.noteMissing(fmt.Sprintf("those outside its volumes and its work folder, such as %.200q", activity.UnkeptFile))
	}
	return nil
}

// noteMissing records files that the snapshot lacks. The description may come from the guest.
func (d *draft) noteMissing(description string) {
	d.manifest.Missing = clip(strings.TrimPrefix(d.manifest.Missing+"; "+description, "; "))
}

func (a *Agent) freeze(ctx context.Context, d *draft) (saveclient.Guest, error) {
	// Record the hold before freezing, so that the next agent thaws the guest if this one is killed.
	if err := a.filesOf(d.pod).Frozen.Write(d.hold); err != nil {
		return saveclient.Guest{}, err
	}
	// A sandbox that an alert or an earlier try has paused cannot answer.
	if err := a.resume(ctx, a.filesOf(d.pod)); err != nil {
		return saveclient.Guest{}, err
	}
	for began := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		guest, err := a.guestOf(d.pod)
		if err == nil {
			err = guest.Freeze(ctx, d.lastChance)
		}
		if _, refused := errors.AsType[*saveclient.Refusal](err); err == nil || refused || ctx.Err() != nil {
			return guest, err
		}
		if time.Since(began) > reachPatience {
			return guest, unreachable(err)
		}
	}
}

func unreachable(cause error) error {
	return fmt.Errorf("its guest is out of reach (%w); any network policy of your own must let paddock-node reach port %d",
		cause, guestwire.SavePort)
}

// receive stores the archives that a frozen guest sends. Each is checked, so that a bad one fails the save and not the wake.
func (d *draft) receive(ctx context.Context, guest saveclient.Guest, keys []string) error {
	for _, key := range keys {
		err := d.writeArchive(key, func(w io.Writer) error {
			body, err := guest.Archive(ctx, key, d.lastChance)
			if err != nil {
				return err
			}
			defer body.Close()
			if err := foldertar.Check(io.TeeReader(body, w)); err != nil {
				return err
			}
			if skipped := body.Skipped(); skipped != "" {
				d.noteMissing(strconv.Quote(skipped))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeArchive adds one folder's archive to the draft, within its limits.
func (d *draft) writeArchive(key string, write func(io.Writer) error) error {
	if !validKey.MatchString(key) {
		return fmt.Errorf("%.100q cannot name a folder", key)
	}
	file, err := os.OpenFile(filepath.Join(d.dir, sleepwire.ArchiveName(key)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(&limitedWriter{w: file, dir: d.dir, limits: d.limits}), file.Close()); err != nil {
		return fmt.Errorf("folder %s: %w", key, err)
	}
	return nil
}
