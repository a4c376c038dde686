package sleep_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// s3 calls the lab's store with the credentials that the release has.
func s3(t *testing.T, arguments string) string {
	return labtest.InLab(t, `secret() { kubectl -n agent-sandbox-system get secret paddock-store -o go-template="{{.data.$1 | base64decode}}"; }
		curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --user "$(secret accessKey):$(secret secretKey)" `+arguments)
}

const bucket = "http://10.250.0.1:8333/snapshots"

func storedObjects(t *testing.T, c *counter) (keys []string) {
	for _, match := range regexp.MustCompile(`<Key>([^<]*/`+string(c.ns)+`/[^<]*)</Key>`).FindAllStringSubmatch(s3(t, bucket), -1) {
		keys = append(keys, match[1])
	}
	return keys
}

// hibernate returns the snapshot's folder on the node and its key in the store.
func hibernate(c *counter) (folder, key string) {
	c.sleepOnce()
	snapshot := c.snapshot()
	c.ns.Kubectl(c.t, "wait", "--for=condition=Stored", labtest.Patience, "sandboxsnapshot/"+snapshot.Name)
	keys := storedObjects(c.t, c)
	for _, key := range keys {
		if strings.Contains(key, string(snapshot.UID)) {
			return labtest.OnNode("var/lib/paddock/snapshots/" + string(snapshot.UID)), key
		}
	}
	c.t.Fatalf("the snapshot is Stored, and the store has %q", keys)
	return "", ""
}

func damage(t *testing.T, folder string) {
	pages, err := os.OpenFile(folder+"/pages.img", os.O_WRONLY, 0)
	must(t, err)
	defer pages.Close()
	_, err = pages.WriteAt([]byte("damage"), 100<<20)
	must(t, err)
}

func TestStoreStandsInForTheNodesCopy(t *testing.T) {
	c := startCounter(t)
	folder, _ := hibernate(c)
	must(t, os.RemoveAll(folder))
	c.expectSame()

	folder, _ = hibernate(c)
	damage(t, folder)
	c.expectSame()
	c.expectOneHistory()
}

func TestCorruptMemoryWakesWithFilesAndSaysSo(t *testing.T) {
	c := startCounter(t)
	folder, key := hibernate(c)
	damage(t, folder)
	s3(t, "-o /run/object "+bucket+"/"+key+" && printf damage | dd of=/run/object bs=1M seek=100 conv=notrunc status=none")
	s3(t, "-T /run/object "+bucket+"/"+key+" && rm /run/object")
	c.expectRestarted(api.ReasonMemoryLost, "corrupt")
	if events := c.ns.Get(t, "events", `{.items[?(@.reason=="MemoryLost")].type}`); events != "Warning" {
		t.Errorf("the Events that report the loss are %q, want one Warning", events)
	}
	// It is as good as new.
	c.sleepOnce()
	c.expectSame()
}

func TestSnapshotThatIsCorruptEverywhereStartsFreshAndSaysSo(t *testing.T) {
	c := startCounter(t)
	folder, key := hibernate(c)
	files, err := filepath.Glob(folder + "/*")
	must(t, err)
	for _, file := range files {
		must(t, os.WriteFile(file, []byte("damage"), 0))
	}
	s3(t, "-X PUT -d damage "+bucket+"/"+key)
	c.expectFresh("corrupt")
}
