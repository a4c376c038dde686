package backlog

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func TestReaderGetsTheLatestBytesFromAnyOffset(t *testing.T) {
	const maxBytes = 1 << 20
	random := rand.New(rand.NewPCG(1, 2))
	for _, longest := range []int{3, 500, guestwire.MaxChunk} {
		b := New(maxBytes)
		var written []byte // Each byte names its stream and its place.
		for len(written) < min(3*maxBytes, 20_000*longest) {
			kind, from := guestwire.KindStdout+guestwire.Kind(random.IntN(2)), len(written)
			for i := range 1 + random.IntN(longest) {
				written = append(written, byte((from+i)%127)<<1|byte(kind&1))
			}
			_, _ = b.Writer(kind).Write(written[from:])
		}
		b.Close()
		if kept := b.end - b.start; len(b.pieces) > maxPieces || kept > maxBytes+guestwire.MaxChunk || (kept < maxBytes && len(b.pieces) < maxPieces) {
			t.Errorf("kept %d bytes in %d pieces", kept, len(b.pieces))
		}
		offset := random.Int64N(b.end)
		for want := max(offset, b.start); want < b.end; want = offset {
			piece, _ := b.Next(offset)
			offset = piece.Offset + int64(len(piece.Bytes))
			if piece.Offset != want || string(piece.Bytes) != string(written[want:offset]) || piece.Bytes[0]&1 != byte(piece.Kind&1) {
				t.Fatalf("the piece at %d is wrong", want)
			}
		}
		if piece, more := b.Next(offset); piece.Bytes != nil || more != nil {
			t.Error("there is more after the end")
		}
	}
}

func TestFollowersMissNothingAndTheBacklogStaysBounded(t *testing.T) {
	const maxBytes, total = 4 << 10, 3 << 20
	written := make([]byte, total)
	_, _ = rand.NewChaCha8([32]byte{}).Read(written)
	b := New(maxBytes)
	followers := []*Follower{b.Follow(), b.Follow(), b.Follow()}
	go func() {
		defer b.Close()
		random := rand.New(rand.NewPCG(3, 4))
		for rest := written; len(rest) > 0; {
			n := min(1+random.IntN(2000), len(rest))
			_, _ = b.Writer(guestwire.KindStdout + guestwire.Kind(random.IntN(2))).Write(rest[:n])
			rest = rest[n:]
		}
	}()
	var reading sync.WaitGroup
	for i, f := range followers {
		reading.Go(func() {
			defer f.Close()
			var got []byte
			want := written[:total>>i] // All but the first leave early.
			for len(got) < len(want) {
				piece, more := f.Next()
				if piece.Bytes == nil && more == nil {
					break
				} else if piece.Bytes == nil {
					<-more
					continue
				}
				got = append(got, piece.Bytes...)
				f.Take(piece)
				b.mu.Lock()
				if kept := b.end - b.start; kept > maxBytes+2*guestwire.MaxChunk {
					t.Errorf("it holds %d bytes", kept)
				}
				b.mu.Unlock()
			}
			if !bytes.HasPrefix(got, want) {
				t.Errorf("follower %d got %d bytes, which are not the %d written", i, len(got), len(want))
			}
		})
	}
	reading.Wait()
}
