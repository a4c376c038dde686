//go:build linux

package trace

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"testing"
)

func TestStreamReportsWhatWasLost(t *testing.T) {
	var sandbox net.Conn
	stream, err := Attach(t.Context(), func(_ context.Context, config []byte) (err error) {
		var session struct{ Sinks []sink }
		if err := json.Unmarshal(config, &session); err != nil {
			return err
		}
		if sandbox, err = net.Dial("unixpacket", session.Sinks[0].Config.Endpoint); err != nil {
			return err
		}
		_, err = sandbox.Write(handshake)
		_, readErr := sandbox.Read(make([]byte, 16))
		return errors.Join(err, readErr)
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, sent := range [][]byte{message(messageOpen, 0), []byte("junk"), message(messageConnect, 5), message(999, 5), message(messageExec, 7)} {
		if _, err := sandbox.Write(sent); err != nil {
			t.Fatal(err)
		}
	}
	_ = sandbox.Close()
	var kinds []Kind
	var dropped int64
	err = stream.Each(t.Context(), func(event *Event) { kinds, dropped = append(kinds, event.Kind), dropped+event.Dropped })
	if want := []Kind{Open, Drop, Drop, Connect, Drop, Exec}; err != nil || !slices.Equal(kinds, want) || dropped != 8 {
		t.Errorf("got %v with %d dropped, and %v; want %v with 8", kinds, dropped, err, want)
	}
}

func TestAttachFailsWithRunsc(t *testing.T) {
	cause := errors.New("no such sandbox")
	if _, err := Attach(t.Context(), func(context.Context, []byte) error { return cause }); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
