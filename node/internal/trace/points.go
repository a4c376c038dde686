package trace

import (
	"encoding/json"
	"fmt"
	"runtime"
)

// calls are the system calls that are reported with their raw arguments, by their number on this node.
var calls = map[string]map[int64]string{
	"amd64": {
		56: "clone", 62: "kill", 101: "ptrace", 155: "pivot_root", 165: "mount", 175: "init_module",
		272: "unshare", 308: "setns", 313: "finit_module", 429: "move_mount", 432: "fsmount",
	},
	"arm64": {
		220: "clone", 129: "kill", 117: "ptrace", 41: "pivot_root", 40: "mount", 105: "init_module",
		97: "unshare", 268: "setns", 273: "finit_module", 429: "move_mount", 432: "fsmount",
	},
}[runtime.GOARCH]

// callCreat exists on amd64 only, as does open.
const callCreat = 85

type point struct {
	Name     string   `json:"name"`
	Optional []string `json:"optional_fields,omitempty"`
	Context  []string `json:"context_fields"`
}

type sink struct {
	Name   string     `json:"name"`
	Config sinkConfig `json:"config"`
}

type sinkConfig struct {
	Endpoint   string `json:"endpoint"`
	Retries    int    `json:"retries"`
	Backoff    string `json:"backoff"`
	BackoffMax string `json:"backoff_max"`
}

// sessionConfig is what runsc trace create takes.
func sessionConfig(endpoint string) ([]byte, error) {
	who, whoAndWhere := []string{"group_id", "credentials"}, []string{"group_id", "credentials", "process_name", "cwd"}
	points := []point{
		{"sentry/execve", []string{"fd_info"}, who},
		{"syscall/openat/enter", []string{"fd_path"}, whoAndWhere},
		{"syscall/connect/enter", nil, who},
	}
	if runtime.GOARCH == "amd64" {
		points = append(points, point{"syscall/open/enter", nil, whoAndWhere}, point{"syscall/creat/enter", nil, whoAndWhere})
	}
	for number := range calls {
		points = append(points, point{fmt.Sprintf("syscall/sysno/%d/enter", number), nil, who})
	}
	// A process that finds the socket full waits for about two seconds. So a flood slows its maker, and hides nothing.
	remote := sink{"remote", sinkConfig{Endpoint: endpoint, Retries: 200, Backoff: "1ms", BackoffMax: "10ms"}}
	return json.Marshal(struct {
		Name          string  `json:"name"`
		Points        []point `json:"points"`
		Sinks         []sink  `json:"sinks"`
		IgnoreMissing bool    `json:"ignore_missing"`
	}{"Default", points, []sink{remote}, true})
}
