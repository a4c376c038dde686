// Package seaweed sets up SeaweedFS as a throwaway S3 store, for the lab and for tests.
package seaweed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

// Program is SeaweedFS's name among the provisioned programs.
const Program = "weed"

// The store has one bucket, a user who may use it, and an administrator for tests that set the bucket up.
const (
	Bucket         = "snapshots"
	AccessKey      = "lab"
	SecretKey      = "lab-secret-key"
	AdminKey       = "admin"
	AdminSecretKey = "admin-secret-key"
)

// The user is no administrator, so that a mistyped bucket fails instead of being created.
const users = `{"identities": [
  {"name": "lab", "actions": ["Read", "Write", "List"], "credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}]},
  {"name": "admin", "actions": ["Admin"], "credentials": [{"accessKey": "` + AdminKey + `", "secretKey": "` + AdminSecretKey + `"}]}]}`

// By default SeaweedFS creates seven volumes at a time, and the volumes for the filer's own log would use up the space
// that the bucket needs.
const oneVolumeAtATime = "[master.volume_growth]\ncopy_1 = 1\n"

// Ports are those of S3, the master, the volume server and the filer, each for HTTP and then gRPC.
// All are on loopback. SeaweedFS also names sockets in /tmp after them, which no flag prevents.
type Ports [8]int

// S3Address is where the S3 API listens.
func (p Ports) S3Address() string { return fmt.Sprint("127.0.0.1:", p[0]) }

// Prepare creates the data directory dir and the configuration in it.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600),
		os.WriteFile(filepath.Join(dir, "master.toml"), []byte(oneVolumeAtATime), 0o600),
	)
}

// Args are Program's arguments for a prepared directory, which must also be its working directory.
func Args(dir string, ports Ports) []string {
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.peers=none", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1024", "-master.volumePreallocate=false", "-volume.max=12",
		"-volume.minFreeSpace=256MiB", "-volume.preStopSeconds=0",
		"-filer", "-s3", "-s3.config=" + filepath.Join(dir, "users.json"), "-s3.iam=false", "-s3.port.iceberg=0",
	}
	for i, server := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", server, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", server, ports[2*i+1]))
	}
	return args
}

// CreateBucket creates Bucket. It fails while the store is starting, so call it until it succeeds.
func CreateBucket(ctx context.Context, ports Ports) error {
	if err := call(ctx, http.MethodGet, "http://"+ports.S3Address()+"/healthz"); err != nil {
		return err
	}
	// A bucket is a folder of the filer.
	return call(ctx, http.MethodPost, fmt.Sprintf("http://127.0.0.1:%d/buckets/%s/", ports[6], Bucket))
}

func call(ctx context.Context, method, url string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return nil
}
