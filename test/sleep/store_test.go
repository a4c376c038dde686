package sleep_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func storedObjects(t *testing.T, c *counter) (keys []string) {
	for _, match := range regexp.MustCompile(`<Key>([^<]*/`+string(c.ns)+`/[^<]*)</Key>`).FindAllStringSubmatch(labtest.Store(t, labtest.Bucket), -1) {
		keys = append(keys, match[1])
	}
	return keys
}

// hibernate returns the snapshot's folder on the node and its key in the store.
func hibernate(c *counter) (folder, key string) {
	c.sleepOnce()
	snapshot := c.snapshot()
	c.ns.Kubectl(c.t, "wait", "--for=condition=Stored", labtest.Patience, "sandboxsnapshot/"+snapshot.Name)
	return labtest.OnNode("var/lib/paddock/snapshots/" + string(snapshot.UID)), labtest.StoredKey(c.t, string(snapshot.UID))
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
	labtest.Store(t, "-o /run/object "+labtest.Bucket+"/"+key+" && printf damage | dd of=/run/object bs=1M seek=100 conv=notrunc status=none")
	labtest.Store(t, "-T /run/object "+labtest.Bucket+"/"+key+" && rm /run/object")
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
	labtest.Store(t, "-X PUT -d damage "+labtest.Bucket+"/"+key)
	c.expectFresh("corrupt")
}
