package trace

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/protowire"
)

func number(field protowire.Number, value uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value))
}

func text(field protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), strings.Join(parts, "")))
}

// message comes from process 7 of user 1000.
func message(kind uint16, dropped uint32, fields ...string) []byte {
	header := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16([]byte{headerSize, 0}, kind), dropped)
	return append(header, text(1, number(4, 7), text(7, number(2, 1000)), text(8, "/work"))+strings.Join(fields, "")...)
}

var samples = []struct {
	message []byte
	want    Event
}{
	{message(messageOpen, 0, text(6, "../etc//shadow")), Event{Kind: Open, Path: "/etc/shadow"}},
	{message(messageOpen, 0, text(5, "/proc"), text(6, "1/mem"), number(7, 2)), Event{Kind: Open, Path: "/proc/1/mem", Writes: true}},
	{message(messageOpen, 0, number(3, callCreat), text(5, "/a"), text(6, "/b\xff")), Event{Kind: Open, Path: "/b\xff", Writes: true}},
	{message(messageConnect, 0, text(6, "\x02\x00\x00\x50\x7f\x00\x00\x01")), Event{Kind: Connect, Peer: netip.MustParseAddrPort("127.0.0.1:80")}},
	{
		message(messageConnect, 0, text(6, "\x0a\x00\x00\x50", strings.Repeat("\x00", 14), "\xff\xff\x7f\x00\x00\x02")),
		Event{Kind: Connect, Peer: netip.MustParseAddrPort("127.0.0.2:80")},
	},
	{message(messageConnect, 0, text(6, "\x01\x00/run/a.sock\x00junk")), Event{Kind: Connect, Path: "/run/a.sock"}},
	{message(messageConnect, 0, text(6, "\x02\x00\x00")), Event{Kind: Connect}},
	{
		message(messageExec, 0, text(2, "/bin/dash"), text(3, "sh"), text(3, "-i"), text(12, text(4, number(1, familyIPv4))), text(17, "/bin/sh"), number(99, 1)),
		Event{Kind: Exec, Process: "sh", Program: "/bin/dash", Args: []string{"sh", "-i"}, CommandLine: "sh -i", StdinIsIPSocket: true},
	},
	// The process is known by now.
	{
		message(messageSyscall, 0, number(4, 429), number(5, 3), number(10, 1<<64-1)),
		Event{Kind: Syscall, Call: "move_mount", CallArgs: [6]int64{3, 0, 0, 0, 0, -1}, Process: "sh", CommandLine: "sh -i"},
	},
}

func TestDecode(t *testing.T) {
	var d decoder
	for _, sample := range samples {
		sample.want.PID, sample.want.UID = 7, 1000
		got, _, err := d.decode(sample.message)
		if diff := cmp.Diff(sample.want, got, cmpopts.EquateComparable(netip.AddrPort{})); diff != "" || err != nil {
			t.Errorf("%q: %v (-want +got):\n%s", sample.message, err, diff)
		}
	}
}

func TestPaddingTheArgumentsHidesNone(t *testing.T) {
	got, _, err := new(decoder).decode(message(messageExec, 0, strings.Repeat(text(3, "x"), 2*maxArgs), text(3, "needle")))
	if err != nil || len(got.Args) != maxArgs || !strings.HasSuffix(got.CommandLine, " x needle") {
		t.Errorf("got %d arguments and %v", len(got.Args), err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.message)
		f.Add(sample.message[:len(sample.message)-1])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var d decoder
		event, _, err := d.decode(input)
		if (err != nil && event.Kind != "") || (event.Kind != "" && !slices.Contains(Kinds, event.Kind)) {
			t.Errorf("got %+v and %v", event, err)
		}
		if len(event.Args) > maxArgs || len(event.Path) > len(input) || len(event.CommandLine) > len(input) {
			t.Errorf("the event is larger than its message: %+v", event)
		}
		if event.Kind == Open && !strings.Contains(event.Path, "/") && event.Path != "." && !strings.Contains(string(input), event.Path) {
			t.Errorf("the path %q is not in the message", event.Path)
		}
	})
}
