package guest

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const dialWait = 2 * time.Second

var seccompFilter = regexp.MustCompile(`(?m)^Seccomp:\s*2$`)

// inspect prints what the sandbox looks like from inside, so that `paddock doctor` needs no other image.
func inspect(addresses []string) int {
	for _, address := range addresses {
		if _, err := netip.ParseAddrPort(address); err != nil {
			fmt.Fprintf(os.Stderr, "%q must be an IP address and a port\n%s", address, usage)
			return exitUsage
		}
	}
	seen := guestwire.Inspection{
		Version: readText("/proc/version"),
		BootID:  readText("/proc/sys/kernel/random/boot_id"),
		Token:   readText("/var/run/secrets/kubernetes.io/serviceaccount/token") != "",
		Seccomp: seccompFilter.MatchString(readText("/proc/self/status")),
		Reached: make([]bool, len(addresses)),
	}
	var dialling sync.WaitGroup
	for i, address := range addresses {
		dialling.Go(func() {
			if conn, err := net.DialTimeout("tcp", address, dialWait); err == nil {
				seen.Reached[i] = true
				_ = conn.Close()
			}
		})
	}
	dialling.Wait()
	if json.NewEncoder(os.Stdout).Encode(seen) != nil {
		return exitFailure
	}
	return 0
}

// takeMemory shows doctor whether a pod's memory limit holds. The amount is fixed, so a node that enforces none is not harmed.
func takeMemory() int {
	held := make([]byte, guestwire.TakenMemory)
	for i := 0; i < len(held); i += os.Getpagesize() {
		held[i] = 1
	}
	return 0
}

// readText returns "" for a file that cannot be read.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}
