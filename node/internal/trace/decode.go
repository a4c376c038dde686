package trace

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"path"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The stream's numbers are fixed by gVisor's pkg/sentry/seccheck/points. Its Go types
// are not used: they would bring the whole kernel into go.mod, and refuse bytes that are not UTF-8.
const (
	headerSize = 8

	messageExec    = 3
	messageSyscall = 6
	messageOpen    = 7
	messageConnect = 10
)

// Linux's numbers, whatever this is built for.
const (
	familyUnix, familyIPv4, familyIPv6 = 1, 2, 10
	accessMode, createOrTruncate       = 0o3, 0o1100
)

const (
	// maxArgs bounds the memory of one event. Further arguments are joined to the last.
	maxArgs        = 4096
	maxCommandLine = 512
)

var errMalformed = errors.New("malformed message")

// decoder reads one sandbox's messages.
type decoder struct {
	// started remembers recent programs by PID. gVisor silently drops an event that has text
	// other than UTF-8, so connections and system calls are asked for without their process's name.
	started [256]program
}

type program struct {
	pid               int64
	name, commandLine string
}

// decode returns how many events gVisor has dropped so far, and an Event, whose Kind is empty for an unknown message.
func (d *decoder) decode(message []byte) (event Event, dropped uint32, err error) {
	if len(message) < headerSize {
		return event, 0, errMalformed
	}
	size := int(binary.LittleEndian.Uint16(message))
	if size < headerSize || size > len(message) {
		return event, 0, errMalformed
	}
	var r reader
	switch body := message[size:]; binary.LittleEndian.Uint16(message[2:]) {
	case messageExec:
		r.exec(body)
	case messageOpen:
		r.open(body)
	case messageConnect:
		r.connect(body)
	case messageSyscall:
		r.syscall(body)
	}
	if r.malformed {
		return Event{}, 0, errMalformed
	}
	event = r.Event
	if known := &d.started[uint8(event.PID)]; event.Kind == Exec {
		*known = program{event.PID, clip(event.Process), clip(event.CommandLine)}
	} else if known.pid == event.PID {
		event.Process, event.CommandLine = cmp.Or(event.Process, known.name), known.commandLine
	}
	return event, binary.LittleEndian.Uint32(message[4:]), nil
}

func clip(text string) string { return strings.Clone(text[:min(len(text), maxCommandLine)]) }

// reader fills in one event.
type reader struct {
	Event
	folder    string
	malformed bool
}

// field is one of a protocol buffer's. The value that its type lacks is zero.
type field struct {
	number protowire.Number
	value  int64
	bytes  []byte
}

func (r *reader) fields(message []byte, visit func(field)) {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			r.malformed = true
			return
		}
		message = message[n:]
		f := field{number: number}
		switch kind {
		case protowire.VarintType:
			var value uint64
			value, n = protowire.ConsumeVarint(message)
			f.value = int64(value)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(message)
		case protowire.Fixed32Type, protowire.Fixed64Type:
			n = protowire.ConsumeFieldValue(number, kind, message)
		default: // Groups nest without bound, and gVisor sends none.
			n = -1
		}
		if n < 0 {
			r.malformed = true
			return
		}
		message = message[n:]
		visit(f)
	}
}

// find returns a message's last field with a number.
func (r *reader) find(message []byte, number protowire.Number) (found field) {
	r.fields(message, func(f field) {
		if f.number == number {
			found = f
		}
	})
	return found
}

// event reads the context that every message starts with, and leaves the other fields to visit.
func (r *reader) event(kind Kind, message []byte, visit func(field)) {
	r.Kind = kind
	r.fields(message, func(f field) {
		if f.number != 1 {
			visit(f)
			return
		}
		r.fields(f.bytes, func(f field) {
			switch f.number {
			case 4:
				r.PID = f.value
			case 7:
				r.UID = r.find(f.bytes, 2).value
			case 8:
				r.folder = string(f.bytes)
			case 9:
				r.Process = string(f.bytes)
			}
		})
	})
}

func (r *reader) exec(message []byte) {
	var startedAs string
	var overflow []byte
	r.event(Exec, message, func(f field) {
		switch {
		case f.number == 2:
			r.Program = string(f.bytes)
		case f.number == 3 && len(r.Args) < maxArgs-1:
			r.Args = append(r.Args, string(f.bytes))
		case f.number == 3:
			overflow = append(append(overflow, ' '), f.bytes...)
		case f.number == 12:
			family := r.find(r.find(f.bytes, 4).bytes, 1).value
			r.StdinIsIPSocket = family == familyIPv4 || family == familyIPv6
		case f.number == 17:
			startedAs = string(f.bytes)
		}
	})
	if overflow != nil {
		r.Args = append(r.Args, string(overflow[1:]))
	}
	r.Process, r.CommandLine = path.Base(cmp.Or(startedAs, r.Program)), strings.Join(r.Args, " ")
}

func (r *reader) open(message []byte) {
	var base string
	r.event(Open, message, func(f field) {
		switch f.number {
		case 3:
			r.Writes = r.Writes || f.value == callCreat
		case 5:
			base = string(f.bytes)
		case 6:
			r.Path = string(f.bytes)
		case 7:
			r.Writes = r.Writes || f.value&(accessMode|createOrTruncate) != 0
		}
	})
	if !path.IsAbs(r.Path) {
		r.Path = cmp.Or(base, r.folder) + "/" + r.Path
	}
	r.Path = path.Clean(r.Path)
}

func (r *reader) connect(message []byte) {
	var address []byte
	r.event(Connect, message, func(f field) {
		if f.number == 6 {
			address = f.bytes
		}
	})
	if len(address) < 3 {
		return
	}
	switch family := binary.NativeEndian.Uint16(address); {
	case family == familyUnix:
		r.Path, _, _ = strings.Cut(string(address[2:]), "\x00")
	case family == familyIPv4 && len(address) >= 8:
		r.Peer = netip.AddrPortFrom(netip.AddrFrom4([4]byte(address[4:8])), binary.BigEndian.Uint16(address[2:]))
	case family == familyIPv6 && len(address) >= 24:
		r.Peer = netip.AddrPortFrom(netip.AddrFrom16([16]byte(address[8:24])).Unmap(), binary.BigEndian.Uint16(address[2:]))
	}
}

func (r *reader) syscall(message []byte) {
	r.event(Syscall, message, func(f field) {
		if f.number == 4 {
			r.Call = calls[f.value]
		} else if f.number >= 5 && f.number <= 10 {
			r.CallArgs[f.number-5] = f.value
		}
	})
}
