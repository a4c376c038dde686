package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	// workFactor is scrypt's cost, which can be low because the keys are random. Each object states its own factor, and
	// reading it takes 1 KiB << factor of memory, so there is also a maximum.
	workFactor    = 10
	maxWorkFactor = 14

	windowBytes    = 4 << 20
	maxWindowBytes = 8 << 20
)

var errNoKey = errors.New("none of the encryption keys opens it; put the key that it was saved with back in encryptionKeys in the store's Secret")

// encode writes the sealed folder dir as an object.
func encode(ctx context.Context, w io.Writer, dir, key string) error {
	recipient, err := age.NewScryptRecipient(key)
	if err != nil {
		return err
	}
	recipient.SetWorkFactor(workFactor)
	encrypter, err := age.Encrypt(w, recipient)
	if err != nil {
		return err
	}
	compressor, err := zstd.NewWriter(encrypter,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes))
	if err != nil {
		return err
	}
	if err := snapshotdir.Pack(ctx, compressor, dir, snapshotdir.Whole); err != nil {
		return err
	}
	if err := compressor.Close(); err != nil {
		return err
	}
	return encrypter.Close()
}

// decode unpacks an object into dir. It can't tell a failure of r from damage, so the caller must watch r.
func decode(ctx context.Context, r io.Reader, dir string, keys []string, maxBytes int64) error {
	var identities []age.Identity
	for _, key := range keys {
		identity, err := age.NewScryptIdentity(key)
		if err != nil {
			return err
		}
		identity.SetMaxWorkFactor(maxWorkFactor)
		identities = append(identities, identity)
	}
	decrypted, err := age.Decrypt(r, identities...)
	if _, noMatch := errors.AsType[*age.NoIdentityMatchError](err); noMatch {
		return errNoKey
	}
	if err != nil {
		return damaged(err)
	}
	archive, err := zstd.NewReader(failureIsDamage{decrypted}, zstd.WithDecoderConcurrency(1),
		zstd.WithDecoderMaxWindow(maxWindowBytes))
	if err != nil {
		return err
	}
	defer archive.Close()
	return snapshotdir.Unpack(ctx, failureIsDamage{archive}, dir, maxBytes, snapshotdir.Whole)
}

// failureIsDamage reads from a decoder, which fails only for bad input.
type failureIsDamage struct{ r io.Reader }

func (f failureIsDamage) Read(p []byte) (int, error) {
	n, err := f.r.Read(p)
	if err != nil && err != io.EOF && !errors.Is(err, snapshotdir.ErrCorrupt) { //nolint:errorlint // Only a bare io.EOF means the end.
		err = damaged(err)
	}
	return n, err
}

// damaged keeps only the cause's text, so that no later reader takes a wrapped EOF for a clean end.
func damaged(cause error) error {
	return fmt.Errorf("%w: %.200s", snapshotdir.ErrCorrupt, cause.Error())
}
