package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/minio/minio-go/v7"

	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// Get fetches id's snapshot into the new folder dir, and leaves nothing there on failure.
//
// The error is fs.ErrNotExist if the bucket has no such object, and snapshotdir.ErrCorrupt if the object is damaged,
// is another snapshot's or holds more than maxBytes. Any other error is worth a retry.
func (b *Bucket) Get(ctx context.Context, id snapshotdir.Identity, dir string, maxBytes int64) error {
	key, err := b.key(id)
	if err != nil {
		return err
	}
	client, keys, err := b.connect()
	if err != nil {
		return err
	}
	object, err := b.open(ctx, client, key)
	if err != nil {
		return b.explain("fetch "+key, err)
	}
	defer object.body.Close()
	err = decode(ctx, object, dir, keys, maxBytes)
	if err == nil {
		if err = checkOwner(dir, id); err != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	} else if object.failure != nil {
		err = fmt.Errorf("the download broke off: %w", object.failure)
	}
	if errors.Is(err, fs.ErrNotExist) {
		// Something vanished from the disk, not from the store.
		err = errors.New(err.Error())
	}
	return b.explain("fetch "+key, err)
}

func (b *Bucket) open(ctx context.Context, client *minio.Core, key string) (*download, error) {
	body, info, _, err := client.GetObject(ctx, b.config.Bucket, key, minio.GetObjectOptions{})
	if errorCode(err) == minio.NoSuchKey {
		return nil, b.confirmAbsent(ctx, client, key)
	}
	if err != nil {
		return nil, err
	}
	if info.Size < 0 {
		// Without a length, a closed connection would look like a truncated object.
		if info, err = client.StatObject(ctx, b.config.Bucket, key, minio.StatObjectOptions{}); err != nil || info.Size < 0 {
			body.Close()
			return nil, errors.Join(errors.New("the store does not tell the object's size; check any proxy in front of it"), err)
		}
	}
	return &download{body: body, remaining: info.Size}, nil
}

// confirmAbsent asks for a listing, because the client takes any bare 404, such as a proxy's, for a missing object.
func (b *Bucket) confirmAbsent(ctx context.Context, client *minio.Core, key string) error {
	for object := range client.ListObjectsIter(ctx, b.config.Bucket, minio.ListObjectsOptions{Prefix: key, Recursive: true}) {
		if object.Err != nil {
			return object.Err
		}
		if object.Key == key {
			return errors.New("the store lists the object but does not serve it")
		}
	}
	// A cancelled listing may just end.
	if err := ctx.Err(); err != nil {
		return err
	}
	return fs.ErrNotExist
}

// download remembers a failure of the transport, which decoders would report as damage.
type download struct {
	body      io.ReadCloser
	remaining int64
	failure   error
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.remaining -= int64(n)
	if err == io.EOF && d.remaining > 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && err != io.EOF {
		d.failure = err
	}
	return n, err
}
