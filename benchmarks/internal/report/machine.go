package report

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
)

// Machine describes the machine that generated the load. With the lab, that machine also runs the whole cluster.
type Machine struct {
	Platform string `json:"platform"`
	CPU      string `json:"cpu"`
	Cores    int    `json:"cores"`
}

func (m Machine) String() string {
	return fmt.Sprintf("%d cores of %s, %s", m.Cores, m.CPU, m.Platform)
}

func thisMachine() Machine {
	m := Machine{Platform: runtime.GOOS + "/" + runtime.GOARCH, CPU: "an unnamed CPU", Cores: runtime.NumCPU()}
	info, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has it.
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		m.CPU = string(model[1])
	}
	return m
}
