package doctor

import (
	"fmt"
	"strings"
)

// Status is how a check went.
type Status string

// The statuses. Warning is for a less safe setting that someone chose, or for a problem that may go away by itself.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Report is the output of `paddock doctor -o json`.
type Report struct {
	SchemaVersion int `json:"schemaVersion"`
	// Healthy means that no finding is Failed.
	Healthy  bool      `json:"healthy"`
	Findings []Finding `json:"findings"`
}

// Finding is one result. Each check has at least one.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	// Node is set if the finding comes from a sandbox on that node.
	Node    string `json:"node,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

func (e *exam) add(status Status, message, fix string) { e.addFor("", status, message, fix) }

func (e *exam) addFor(node string, status Status, message, fix string) {
	if node != "" {
		message = "Node " + node + ": " + message
	}
	finding := Finding{Check: e.check, Status: status, Node: node, Message: message, Fix: fix}
	e.report.Findings = append(e.report.Findings, finding)
	e.report.Healthy = e.report.Healthy && status != Failed
	if e.Found != nil {
		e.Found(finding)
	}
}

// some joins the first few names and counts the rest, because the list can be very long in a large cluster.
func some(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

func counted(nodes int) string {
	if nodes == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", nodes)
}
