package node

import (
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
)

const storeAddress = controlPlaneIP + ":8333"

// The lab's S3 store, as pods and nodes reach it. It answers once its bucket exists.
const (
	StoreEndpoint  = "http://" + storeAddress
	StoreBucket    = seaweed.Bucket
	StoreAccessKey = seaweed.AccessKey
	StoreSecretKey = seaweed.SecretKey
)

// HasStore reports whether the lab runs an S3 store, which it does if SeaweedFS was provisioned.
func (c Config) HasStore() bool {
	_, err := os.Stat(c.storeProgram())
	return err == nil
}

func (c Config) storeProgram() string { return filepath.Join(c.Programs, seaweed.Program) }
