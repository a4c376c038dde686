package audit

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// tally counts the lines of requests, and those that the log says it lost.
func tally(log string) (written, lost int64) {
	for line := range strings.Lines(log) {
		var parsed struct {
			Msg   string
			Lines int64
		}
		if json.Unmarshal([]byte(line), &parsed) == nil && parsed.Msg == "request" {
			written++
		}
		lost += parsed.Lines
	}
	return written, lost
}

func TestAStalledOutputHoldsUpNoRequestAndOwnsUpToItsLosses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		stalled := make(chan struct{})
		log := New(writerFunc(func(p []byte) (int, error) {
			<-stalled
			return out.Write(p)
		}))
		const requests = 1000
		for range requests {
			log.Record(&Entry{Caller: strings.Repeat("x", 10<<10)})
			time.Sleep(time.Millisecond)
		}
		close(stalled)
		log.Close()
		if written, lost := tally(out.String()); lost == 0 || lost != log.Lost() || written+lost != requests {
			t.Errorf("%d written, %d reported lost, %d counted lost", written, lost, log.Lost())
		}
	})
}

func TestAFailedWriteIsCountedAndSpoilsNoLaterLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := New(writerFunc(func(p []byte) (int, error) {
			if out.Len() == 0 {
				out.Write(p[:10])
				return 10, io.ErrShortWrite
			}
			return out.Write(p)
		}))
		log.Record(&Entry{})
		log.Record(&Entry{})
		time.Sleep(time.Second)
		log.Record(&Entry{})
		log.Close()
		if written, lost := tally(out.String()); written != 1 || lost != 2 {
			t.Errorf("got\n%s", &out)
		}
	})
}

func TestACallersTextStaysShortAndOnOneLine(t *testing.T) {
	for target, want := range map[string]string{
		"/a?key=secret": "/a", "/a;session=secret": "/a", "/a#secret": "/a", "/\"}\n{\xff": "/\"}\n{\ufffd",
		strings.Repeat("/", 9999): strings.Repeat("/", maxPath) + "...",
	} {
		var out strings.Builder
		log := New(&out)
		log.Record(&Entry{Method: strings.Repeat("M", 9999), Target: target})
		log.Close()
		var got struct{ Path string }
		if err := json.Unmarshal([]byte(out.String()), &got); err != nil || got.Path != want || out.Len() > 1000 || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("%.20q: got %s, %v", target, &out, err)
		}
	}
}

func TestAnAnonymousFloodLeavesACount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := New(&out)
		for range anonymousBurst + 777 {
			log.Record(&Entry{})
		}
		log.Record(&Entry{Via: "port-forward"})
		log.Close()
		if written, _ := tally(out.String()); written != anonymousBurst+1 || !strings.Contains(out.String(), `"requests":777`) {
			t.Errorf("%d lines, ending in %s", written, out.String()[out.Len()-200:])
		}
	})
}
