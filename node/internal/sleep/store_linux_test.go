package sleep

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/bucket"
	"github.com/paddock-sandbox/paddock/node/internal/storetest"
)

func TestTheStoreStandsInForADeadNodeAndIsSweptAfterIt(t *testing.T) {
	config := bucket.Config{Endpoint: storetest.Start(t), Bucket: seaweed.Bucket, Region: "us-east-1", SecretDir: t.TempDir()}
	for name, value := range map[string]string{"accessKey": seaweed.AccessKey, "secretKey": seaweed.SecretKey, "encryptionKeys": strings.Repeat("k", 32)} {
		must(t, os.WriteFile(filepath.Join(config.SecretDir, name), []byte(value), 0o600))
	}
	store, err := bucket.New(config)
	must(t, err)
	withStore := func(a *Agent) { a.Store = store }
	dead, other, sandbox := newNode(t, withStore), newNode(t, withStore), newSandbox(t)
	pod := dead.run(t, sandbox)
	pod.write(t, "stored")
	unwanted, snapshot := pod.save(t, v1alpha1.ContentsFiles, false), pod.save(t, v1alpha1.ContentsFiles, true)
	for _, s := range []*v1alpha1.SandboxSnapshot{unwanted, snapshot} {
		await(t, s, func() bool { return meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionStored) })
	}
	dead.stop()
	other.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, "stored")

	must(t, server.Client.Delete(t.Context(), unwanted), other.sweep(t.Context()))
	if left, err := store.List(t.Context()); len(left) != 1 || left[0].UID != string(snapshot.UID) {
		t.Errorf("the store has %v (%v)", left, err)
	}
}
