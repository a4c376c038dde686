package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

const (
	partBytes = 16 << 20
	// graceTime limits the requests that must outlive a cancellation.
	graceTime = 15 * time.Second
)

// Put stores the sealed folder dir, which must be id's. The object appears whole or not at all.
// The error is snapshotdir.ErrCorrupt if dir is damaged, and fs.ErrNotExist if it holds no copy.
func (b *Bucket) Put(ctx context.Context, id snapshotdir.Identity, dir string) error {
	key, err := b.key(id)
	if err != nil {
		return err
	}
	if err := checkOwner(dir, id); err != nil {
		return err
	}
	client, keys, err := b.connect()
	if err != nil {
		return err
	}
	u := &upload{ctx: ctx, client: client, bucket: b.config.Bucket, key: key, part: make([]byte, 0, partBytes)}
	if err = encode(ctx, u, dir, keys[0]); err == nil {
		err = u.finish()
	}
	if err != nil {
		return b.explain("store "+key, errors.Join(err, u.abort()))
	}
	return nil
}

func checkOwner(dir string, id snapshotdir.Identity) error {
	m, _, err := snapshotdir.Read(dir)
	if err != nil {
		return err
	}
	return m.BelongsTo(id)
}

// upload is a writer that sends one part at a time.
type upload struct {
	ctx         context.Context
	client      *minio.Core
	bucket, key string
	part        []byte
	id          string // of the multipart upload, once there is one
	sent        []minio.CompletePart
}

func (u *upload) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if len(u.part) == partBytes {
			if err := u.sendPart(); err != nil {
				return written, err
			}
		}
		n := min(len(p)-written, partBytes-len(u.part))
		u.part = append(u.part, p[written:written+n]...)
		written += n
	}
	return written, nil
}

// begin ignores cancellation, because an upload whose ID never arrived could not be aborted.
func (u *upload) begin() (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), graceTime)
	defer cancel()
	u.id, err = u.client.NewMultipartUpload(ctx, u.bucket, u.key, minio.PutObjectOptions{})
	return err
}

func (u *upload) sendPart() error {
	if u.id == "" {
		if err := u.begin(); err != nil {
			return err
		}
	}
	number := len(u.sent) + 1
	part, err := u.client.PutObjectPart(u.ctx, u.bucket, u.key, u.id, number,
		bytes.NewReader(u.part), int64(len(u.part)), minio.PutObjectPartOptions{})
	if err != nil {
		return err
	}
	u.sent, u.part = append(u.sent, minio.CompletePart{PartNumber: number, ETag: part.ETag}), u.part[:0]
	return nil
}

func (u *upload) finish() error {
	if u.id == "" {
		_, err := u.client.PutObject(u.ctx, u.bucket, u.key, bytes.NewReader(u.part), int64(len(u.part)),
			"", "", minio.PutObjectOptions{})
		return err
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	_, err := u.client.CompleteMultipartUpload(u.ctx, u.bucket, u.key, u.id, u.sent, minio.PutObjectOptions{})
	return err
}

func (u *upload) abort() error {
	if u.id == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), graceTime)
	defer cancel()
	if err := u.client.AbortMultipartUpload(ctx, u.bucket, u.key, u.id); err != nil && errorCode(err) != minio.NoSuchUpload {
		return fmt.Errorf("its parts stay until the snapshot is deleted: %w", err)
	}
	return nil
}
