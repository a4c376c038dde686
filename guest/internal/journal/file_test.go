package journal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func TestTheLatestRecordsOutliveTheGuestInABoundedFile(t *testing.T) {
	dir := t.TempDir()
	j := Open(dir)
	for i := range 3 * guestwire.MaxRecords {
		j.Begin("", "ann", []string{strconv.Itoa(i), strings.Repeat("x", 2000)}).End(guestwire.Exit{Code: i})
	}
	if info, err := os.Stat(filepath.Join(dir, fileName)); err != nil || info.Size() > 3*maxAppendedBytes {
		t.Errorf("the file is %+v, %v", info, err)
	}
	for range 2 {
		if got := Open(dir).Records(); !reflect.DeepEqual(got, j.Records()) {
			t.Fatalf("got %d records, the first %.200v", len(got), got[0])
		}
	}
}

func TestALineCutByACrashCostsOnlyItself(t *testing.T) {
	dir := t.TempDir()
	Open(dir).Begin("", "", []string{"first"}).End(guestwire.Exit{})
	if err := write(filepath.Join(dir, fileName), os.O_APPEND, []byte(`{"number":2,"ar`)); err != nil {
		t.Fatal(err)
	}
	Open(dir).Begin("", "", []string{"second"})
	if got := Open(dir).Records(); len(got) != 2 || got[0].Exit.Code != 0 || got[1].Exit.Code != guestwire.CodeKilled {
		t.Errorf("got %+v", got)
	}
}

func TestCredentialsAreNeverStored(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, fileName)
	if err := write(file, os.O_APPEND, []byte(`{"number":1,"args":["git","clone","https://ann:hunter2@git.test/earlier"]}`+"\n")); err != nil {
		t.Fatal(err)
	}
	j := Open(dir)
	j.Begin("", "", []string{"sh", "-c", "git clone https://ann:hunter2@git.test/later"})
	j.Begin("", "", []string{"TOKEN=hunter2"}).End(guestwire.Exit{Error: `cannot run "TOKEN=hunter2"`})
	j.Begin("", "", []string{strings.Repeat("x", maxArgBytes-20), "https://ann:hunter2-cut-here@git.test"})
	stored, err := os.ReadFile(file)
	listed, _ := json.Marshal(j.Records())
	for _, text := range []string{string(stored), string(listed)} {
		if err != nil || strings.Contains(text, "hunter2") || strings.Count(text, "https://***@git.test/") != 2 {
			t.Errorf("got %s, %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"number":1,"args":["a"]}` + "\n" + `{"number":1,"exit":{"code":1}}` + "\n" + `{"number":-1}`)
	f.Fuzz(func(t *testing.T, text string) {
		records := parse(strings.NewReader(text))
		if _, err := json.Marshal(records); err != nil || len(records) > guestwire.MaxRecords {
			t.Errorf("%d records, %v", len(records), err)
		}
	})
}
