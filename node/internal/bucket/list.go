package bucket

import (
	"context"
	"time"

	"github.com/minio/minio-go/v7"
)

// Object is a stored snapshot.
type Object struct {
	Namespace, UID string
	Modified       time.Time
}

// List returns the snapshots under the prefix, and passes over whatever else is there.
func (b *Bucket) List(ctx context.Context) ([]Object, error) {
	client, _, err := b.connect()
	if err != nil {
		return nil, err
	}
	var objects []Object
	for info := range client.ListObjectsIter(ctx, b.config.Bucket, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if info.Err != nil {
			return nil, b.explain("list snapshots", info.Err)
		}
		if namespace, uid, ok := b.parseKey(info.Key); ok {
			objects = append(objects, Object{Namespace: namespace, UID: uid, Modified: info.LastModified})
		}
	}
	// A cancelled listing may just end.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return objects, nil
}
