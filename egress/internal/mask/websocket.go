package mask

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The bits of a WebSocket frame's first two bytes.
const (
	finalBit, extensionBits, opcodeBits, controlBit = 0x80, 0x70, 0x0f, 0x08
	maskedBit, lengthBits                           = 0x80, 0x7f
	// These lengths say that the real one follows, in two bytes or in eight.
	length16, length64 = 126, 127
)

var errBadFrame = errors.New("the server sent a WebSocket frame that cannot be searched")

// frames splits a server's WebSocket messages into new frames, because a secret can span the server's own frames.
type frames struct {
	stream
	from *bufio.Reader
	// opcode is that of the next data frame to write. It is zero once a message has begun.
	opcode byte
	// left is how much of the server's frame is still to be read, and final whether that frame ends its message.
	left  uint64
	final bool
	out   []byte
	ready []byte
}

// WebSocket hides the secrets in what a WebSocket server sends. The two ends must have agreed on no extension.
func (m *Mask) WebSocket(server io.Reader) io.Reader {
	return &frames{stream: stream{Mask: m}, from: bufio.NewReader(server)}
}

func (f *frames) Read(p []byte) (int, error) {
	for len(f.ready) == 0 {
		if err := f.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.ready)
	f.ready = f.ready[n:]
	return n, nil
}

func (f *frames) fill() error {
	if f.left == 0 {
		first, length, err := f.readHead()
		if err != nil {
			return err
		}
		if first&controlBit != 0 {
			return f.passControl(first, length)
		}
		if f.left, f.final = length, first&finalBit != 0; first&opcodeBits != 0 {
			f.opcode = first & opcodeBits
		}
	}
	n, err := io.ReadFull(f.from, f.room(int(min(f.left, chunkSize))))
	if err != nil {
		return err
	}
	first, keep := f.opcode, f.longest
	if f.left -= uint64(n); f.left == 0 && f.final { //nolint:gosec // A count is not negative.
		first, keep = first|finalBit, 0
	}
	if payload := f.release(n, keep); len(payload) > 0 || first&finalBit != 0 {
		f.write(first, payload)
		f.opcode = 0
	}
	return nil
}

func (f *frames) readHead() (first byte, length uint64, err error) {
	var head [8]byte
	if _, err := io.ReadFull(f.from, head[:2]); err != nil {
		return 0, 0, err
	}
	if head[0]&extensionBits != 0 || head[1]&maskedBit != 0 {
		return 0, 0, errBadFrame
	}
	switch first, length = head[0], uint64(head[1]&lengthBits); length {
	case length16:
		_, err = io.ReadFull(f.from, head[:2])
		length = uint64(binary.BigEndian.Uint16(head[:]))
	case length64:
		_, err = io.ReadFull(f.from, head[:])
		length = binary.BigEndian.Uint64(head[:])
	}
	return first, length, err
}

// passControl passes on a ping, a pong or a close, which may come in the middle of a message.
func (f *frames) passControl(first byte, length uint64) error {
	if length >= length16 {
		return errBadFrame
	}
	payload := make([]byte, length)
	if _, err := io.ReadFull(f.from, payload); err != nil {
		return err
	}
	cover(payload, f.find(payload))
	f.write(first, payload)
	return nil
}

func (f *frames) write(first byte, payload []byte) {
	switch length := len(payload); {
	case length < length16:
		f.out = append(f.out[:0], first, byte(length))
	case length <= math.MaxUint16:
		f.out = binary.BigEndian.AppendUint16(append(f.out[:0], first, length16), uint16(length))
	default:
		f.out = binary.BigEndian.AppendUint64(append(f.out[:0], first, length64), uint64(length))
	}
	f.out = append(f.out, payload...)
	f.ready = f.out
}
