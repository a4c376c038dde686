package mask

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// chunkSize is the most that is read at once.
const chunkSize = 32 << 10

// stream hides secrets that are split across chunks.
type stream struct {
	*Mask
	// buffer begins with the bytes that are held back, still unmasked, and held is their count. covered is how many of
	// them belong to a match that began earlier.
	buffer        []byte
	held, covered int
	// passed is how many bytes at the front of buffer the last call to release returned.
	passed int
}

// room returns the space for the next n bytes. It invalidates the slice that release last returned.
func (s *stream) room(n int) []byte {
	copy(s.buffer, s.buffer[s.passed:s.passed+s.held])
	s.passed, s.buffer = 0, slices.Grow(s.buffer[:s.held], n)[:s.held+n]
	return s.buffer[s.held:]
}

// release takes the n bytes that were put in room, and returns what can be passed on. That is all but an unfinished
// word at the end, which could be the start of a secret. At most keep bytes are held back.
func (s *stream) release(n, keep int) []byte {
	data := s.buffer[:s.held+n]
	spans := append(s.find(data), span{0, s.covered})
	s.held = 0
	for s.held < min(keep, s.longest-1, len(data)) && s.inPattern[data[len(data)-1-s.held]] {
		s.held++
	}
	s.passed, s.covered = len(data)-s.held, 0
	for _, match := range spans {
		if match.start <= s.passed { // A later match is found again.
			s.covered = max(s.covered, match.end-s.passed)
		}
	}
	cover(data[:s.passed], spans)
	return data[:s.passed]
}

// ErrUnknownFlags ends a stream whose messages cannot be searched.
var ErrUnknownFlags = errors.New("a message is compressed, or has unknown flags")

// envelopes follows the messages of gRPC, gRPC-Web and Connect, each of which comes after a byte of flags and a length.
type envelopes struct {
	head []byte
	// left is how much of the present message is still to come, and begun how much has come, with its head.
	left, begun int
}

func (e *envelopes) follow(chunk []byte) error {
	// Accept only the flags that mark the end of a stream. No byte of a secret consists of just those bits, so if one
	// is read as flags, the outcome reveals nothing about it.
	const headSize, endFlags = 5, 0x80 | 0x02
	for len(chunk) > 0 {
		n := min(e.left, len(chunk))
		if len(e.head) < headSize {
			n = min(headSize-len(e.head), len(chunk))
			if e.head = append(e.head, chunk[:n]...); e.head[0]&^endFlags != 0 {
				return ErrUnknownFlags
			} else if len(e.head) == headSize {
				e.left = int(binary.BigEndian.Uint32(e.head[1:]))
			}
		} else {
			e.left -= n
		}
		if e.begun, chunk = e.begun+n, chunk[n:]; len(e.head) == headSize && e.left == 0 {
			e.head, e.begun = e.head[:0], 0
		}
	}
	return nil
}

type reader struct {
	stream
	from io.Reader
	// messages is nil for a body that has no envelopes.
	messages *envelopes
	size     int
	ready    []byte
	err      error
}

// Reader hides the secrets in a body. Its length is only a hint, and is negative if it is not known.
func (m *Mask) Reader(body io.Reader, length int64) io.Reader {
	size := chunkSize
	if length >= 0 && length < chunkSize {
		size = int(length) + 1
	}
	return &reader{stream: stream{Mask: m}, from: body, size: size}
}

// Messages is Reader for a body of gRPC's kind. Each message is passed on whole as soon as it has come.
func (m *Mask) Messages(body io.Reader) io.Reader {
	return &reader{stream: stream{Mask: m}, from: body, size: chunkSize, messages: &envelopes{}}
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		r.fill()
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}

func (r *reader) fill() {
	chunk := r.room(r.size)
	n, err := r.from.Read(chunk)
	// Release the last word only at a clean EOF, because a truncated body could end inside a secret.
	keep := r.longest
	if r.err = err; err == io.EOF {
		keep = 0
	}
	if r.messages != nil {
		if err := r.messages.follow(chunk[:n]); err != nil {
			r.err = err
			return
		}
		keep = r.messages.begun
	}
	r.ready = r.release(n, keep)
}
