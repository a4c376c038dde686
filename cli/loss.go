package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

// warnedMemory is how long the record of a warning is kept. A sandbox that lasts longer is warned about again.
const warnedMemory = 30 * 24 * time.Hour

// warnOfLosses tells of the sandbox's latest loss, and of any that a call finds. The calls carry on.
func (c *cluster) warnOfLosses(sandbox *client.Sandbox) {
	warn := func(loss *client.LostError) { c.warnOnce(sandbox.Namespace(), identify(sandbox).Name, loss) }
	warn(sandbox.LastLoss())
	sandbox.OnLoss(warn)
}

// warnOnce takes nil for no loss.
func (c *cluster) warnOnce(namespace, name string, loss *client.LostError) {
	if loss != nil && firstWarning(fmt.Sprint(c.config.Host, " ", namespace, " ", name, " ", loss.Time.Unix())) {
		notify(c.cmd, "warning: %s: %s", name, oneLine(loss.Error()))
	}
}

// firstWarning leaves an empty file in the user's cache for each key. Where it cannot, every warning is the first.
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
