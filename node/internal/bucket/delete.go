package bucket

import (
	"context"
	"log/slog"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// Delete removes id's object, if there is one, and the parts of any upload whose process was killed.
func (b *Bucket) Delete(ctx context.Context, id snapshotdir.Identity) error {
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
	if err := b.deleteVersions(ctx, client, key); err != nil {
		return b.explain("delete the versions of "+key, err)
	}
	err = client.RemoveIncompleteUpload(ctx, b.config.Bucket, key)
	switch errorCode(err) {
	case minio.AccessDenied, minio.NotImplemented, minio.NoSuchUpload:
		// Listing uploads is a right of its own, and lacking it must not make snapshots undeletable.
		return nil
	}
	return b.explain("delete unfinished uploads of "+key, err)
}

// deleteVersions removes what a bucket with versioning keeps of a deleted object. Any other bucket lists nothing.
func (b *Bucket) deleteVersions(ctx context.Context, client *minio.Core, key string) error {
	for version := range client.ListObjectsIter(ctx, b.config.Bucket, minio.ListObjectsOptions{Prefix: key, Recursive: true, WithVersions: true}) {
		err := version.Err
		if err == nil && version.Key == key {
			err = client.RemoveObject(ctx, b.config.Bucket, key, minio.RemoveObjectOptions{VersionID: version.VersionID})
		}
		// These are rights of their own, which a bucket without versioning has no need of.
		if code := errorCode(err); code == minio.AccessDenied || code == minio.NotImplemented {
			b.warnOfVersions.Do(func() {
				slog.Warn("if the store's bucket has versioning, it keeps deleted snapshots: allow s3:ListBucketVersions and s3:DeleteObjectVersion", "error", err)
			})
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
