package guest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSeedFinishesAPartialCopyAndNeverReplacesWork(t *testing.T) {
	image, volume := t.TempDir(), t.TempDir()
	for _, step := range []struct{ dir, name, text, want string }{
		{image, "app", "built", "built"},
		{volume, "app", "edited", "edited"},
		{volume, seedingMark, "", "built"},
		{volume, "app", "edited again", "edited again"},
	} {
		if err := os.WriteFile(filepath.Join(step.dir, step.name), []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := seed(image, volume); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(filepath.Join(volume, "app")); string(got) != step.want {
			t.Fatalf("got %q (%v), want %q", got, err, step.want)
		}
	}
	if err := seed(filepath.Join(image, "absent"), t.TempDir()); err != nil {
		t.Errorf("a folder that the image lacks: %v", err)
	}
}

func TestSeedMakesAWorkFolderAndLeavesWhatIsInIt(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "a", "b")
	file := filepath.Join(folder, "work")
	if err := errors.Join(seed("", folder), os.WriteFile(file, nil, 0o600), os.Chmod(folder, 0o555), seed("", folder), os.Chmod(folder, 0o755)); err != nil {
		t.Fatal(err)
	}
	if err := seed("", filepath.Join(file, "below")); err == nil || !strings.Contains(err.Error(), "cannot make the workingDir") {
		t.Errorf("a folder below the user's file: got %v", err)
	}
}
