// Package bucket keeps snapshots in an S3-compatible store. An object is age(zstd(tar)), and is streamed both ways.
package bucket

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// attempts for each request are few, because the caller retries too.
const attempts = 3

// Config says where the store is.
type Config struct {
	Endpoint string // an http or https URL without a path
	Bucket   string
	Prefix   string // optional: the folder in the bucket
	Region   string // optional: without it, the store is asked
	// STSEndpoint is optional: where to exchange the pod's token for temporary credentials, if not at AWS.
	STSEndpoint string
	// SecretDir is a mounted Secret, which is read on every use. All but encryptionKeys are optional: accessKey,
	// secretKey, sessionToken and ca.crt.
	// encryptionKeys has one key on each line: the first encrypts, and all decrypt.
	SecretDir string
}

// Bucket is a store of snapshots. It is safe for concurrent use. Only their context limits how long calls take.
type Bucket struct {
	config   Config
	endpoint *url.URL
	prefix   string // empty, or ends in a slash
	access   atomic.Pointer[access]

	warnOfVersions sync.Once
}

// New checks the settings and the Secret. It makes no request.
func New(config Config) (*Bucket, error) {
	endpoint, err := parseEndpoint(config.Endpoint)
	if err != nil {
		return nil, err
	}
	if err := s3utils.CheckValidBucketNameStrict(config.Bucket); err != nil {
		return nil, fmt.Errorf("the snapshot store's bucket %q is invalid (%w); give the name of an existing bucket", config.Bucket, err)
	}
	prefix, err := parsePrefix(config.Prefix)
	if err != nil {
		return nil, err
	}
	if config.SecretDir == "" {
		return nil, errors.New("the snapshot store has no Secret; give one with accessKey, secretKey and encryptionKeys")
	}
	b := &Bucket{config: config, endpoint: endpoint, prefix: prefix}
	if _, _, err := b.connect(); err != nil {
		return nil, err
	}
	return b, nil
}

func parseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	// Neither message repeats the URL, which may hold a password.
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the snapshot store's endpoint is not an http or https URL; write it like https://s3.example.com")
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the snapshot store's endpoint has more than a host and a port; set the bucket, prefix and credentials separately")
	}
	return u, nil
}

// connect returns a client and the encryption keys for what the Secret holds now.
func (b *Bucket) connect() (*minio.Core, []string, error) {
	s, err := readSecret(b.config.SecretDir)
	if err != nil {
		return nil, nil, err
	}
	access, err := b.accessFor(s)
	if err != nil {
		return nil, nil, err
	}
	keys, err := access.credentials(s)
	if err != nil {
		return nil, nil, err
	}
	client, err := minio.NewCore(b.endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     b.endpoint.Scheme == "https",
		Region:     b.config.Region,
		Transport:  access.transport,
		MaxRetries: attempts,
	})
	if err != nil {
		return nil, nil, fmt.Errorf("the snapshot store's endpoint is invalid: %w", err)
	}
	return client, s.encryptionKeys, nil
}

// explain says what failed and, for the usual mistakes in setting up a store, how to mend it.
func (b *Bucket) explain(action string, err error) error {
	if err == nil {
		return nil
	}
	var fix string
	switch errorCode(err) {
	case minio.NoSuchBucket:
		fix = "; create the bucket, or correct its name"
	case minio.AccessDenied, "InvalidAccessKeyId", "SignatureDoesNotMatch":
		fix = "; check accessKey and secretKey in the store's Secret, or the agent's role, and that they may list, read, write and delete there"
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		fix = "; if the store has a private authority, put its certificate in the store's Secret as ca.crt"
	}
	return fmt.Errorf("%s in bucket %s at %s: %w%s", action, b.config.Bucket, b.endpoint.Host, err, fix)
}

func errorCode(err error) string {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.Code
}
