package labtest

import (
	"regexp"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
)

// Bucket is the URL of the lab's S3 bucket, as a node reaches it.
const Bucket = "http://10.250.0.1:8333/snapshots"

// SecureStore is the same store over TLS. It also exchanges service accounts' tokens for temporary credentials.
const SecureStore = "https://10.250.0.1:8343"

// Store runs curl on the first node with the store's credentials. The arguments are shell text.
func Store(t testing.TB, arguments string) string {
	t.Helper()
	return InNode(t, FirstNode, `curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --user `+
		seaweed.AccessKey+":"+seaweed.SecretKey+" "+arguments)
}

// StoredKey returns the key under which the store has the snapshot with this UID.
func StoredKey(t testing.TB, uid string) string {
	t.Helper()
	listing := Store(t, Bucket)
	match := regexp.MustCompile(`<Key>([^<]*` + regexp.QuoteMeta(uid) + `[^<]*)</Key>`).FindStringSubmatch(listing)
	if match == nil {
		t.Fatalf("the store lacks the snapshot %s:\n%s", uid, listing)
	}
	return match[1]
}
