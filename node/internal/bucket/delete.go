package bucket

import (
	"context"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-sandbox/paddock/node/internal/saved"
)

// Delete removes id's object, if there is one, and the parts of any upload whose process was killed.
func (b *Bucket) Delete(ctx context.Context, id saved.Identity) error {
	key, err := b.key(id)
	if err != nil {
		return err
	}
	client, _, err := b.connect()
	if err != nil {
		return err
	}
	err = client.RemoveObject(ctx, b.config.Bucket, key, minio.RemoveObjectOptions{})
	if err != nil && errorCode(err) != minio.NoSuchKey {
		return b.explain("delete "+key, err)
	}
	err = client.RemoveIncompleteUpload(ctx, b.config.Bucket, key)
	switch errorCode(err) {
	case minio.AccessDenied, minio.NotImplemented, minio.NoSuchUpload:
		// Listing uploads is a right of its own, and lacking it must not make snapshots undeletable.
		return nil
	}
	return b.explain("delete unfinished uploads of "+key, err)
}
