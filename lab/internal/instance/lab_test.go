package instance

import (
	"os"
	"testing"
)

func TestNamesCannotLeaveTheCheckout(t *testing.T) {
	for _, name := range []string{"..", "a/../..", "A", "-a", "a b"} {
		if _, err := Open(t.TempDir(), t.TempDir(), name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestEachCheckoutAndNameHasItsOwnState(t *testing.T) {
	cache, one, other := t.TempDir(), t.TempDir(), t.TempDir()
	states := map[string]bool{}
	for _, l := range [][2]string{{one, ""}, {one, "dev"}, {other, ""}, {other, "dev"}} {
		lab, err := Open(l[0], cache, l[1])
		if err != nil {
			t.Fatal(err)
		}
		states[lab.Node.State] = true
	}
	if len(states) != 4 {
		t.Errorf("four labs share %v", states)
	}
}

func TestACopiedCheckoutDoesNotTakeOverTheOriginalsLab(t *testing.T) {
	cache := t.TempDir()
	original, _ := Open(t.TempDir(), cache, "")
	copied, _ := Open(t.TempDir(), cache, "")
	for _, err := range []error{os.MkdirAll(original.Node.State, 0o700), os.Mkdir(copied.Dir, 0o755), os.Symlink(original.Node.State, copied.stateLink())} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if reopened, err := Open(copied.Checkout, cache, ""); err != nil || reopened.Node.State == original.Node.State {
		t.Errorf("got %+v, %v", reopened, err)
	}
}

func TestAReusedProcessIDIsNotTheLab(t *testing.T) {
	if m := (Machine{PID: os.Getpid(), Started: "another time"}); m.alive() {
		t.Error("down would end an unrelated process")
	}
}
