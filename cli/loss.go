package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

// warnedMemory is how long the record of a printed warning is kept. After that, the same warning may be printed again.
const warnedMemory = 30 * 24 * time.Hour

// warnOfLosses prints a warning about the sandbox's latest loss of processes or files. It also makes later calls on the
// handle warn about a new loss instead of failing.
func (c *cluster) warnOfLosses(sandbox *client.Sandbox) {
	warn := func(loss *client.LostError) { c.warnOnce(sandbox.Namespace(), identify(sandbox).Name, loss) }
	warn(sandbox.LastLoss())
	sandbox.OnLoss(warn)
}

// warnOnce prints a warning about a loss, unless this or an earlier run of paddock already has. A nil loss is ignored.
func (c *cluster) warnOnce(namespace, name string, loss *client.LostError) {
	if loss != nil && firstWarning(fmt.Sprint(c.config.Host, " ", namespace, " ", name, " ", loss.Time.Unix())) {
		notify(c.cmd, "warning: %s: %s", name, oneLine(loss.Error()))
	}
}

// firstWarning reports whether key is new, and records it as an empty file in the user's cache folder. If it cannot
// write there, it returns true every time.
func firstWarning(key string) bool {
	cache, err := os.UserCacheDir()
	if err != nil {
		return true
	}
	folder := filepath.Join(cache, "paddock", "warned")
	mark := filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	if _, err := os.Stat(mark); err == nil {
		return false
	}
	earlier, _ := os.ReadDir(folder)
	for _, entry := range earlier {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > warnedMemory {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	if os.MkdirAll(folder, 0o700) == nil {
		_ = os.WriteFile(mark, nil, 0o600)
	}
	return true
}
