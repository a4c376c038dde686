package report

import (
	"encoding/xml"
	"io"
)

type junitSuites struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds float64       `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (r *Report) junit(w io.Writer) error {
	var all junitSuites
	for _, p := range r.Profiles {
		suite := junitSuite{Name: p.Name, Tests: len(p.Cases), Failures: p.Failed, Skipped: p.NotRun}
		for _, c := range p.Cases {
			entry := junitCase{Name: c.Title(), Class: p.Name, Seconds: c.Seconds}
			switch c.Result {
			case Failed:
				entry.Failure = &junitMessage{Message: "expected " + c.Failure.Expected, Text: c.Failure.text()}
			case NotRun:
				entry.Skipped = &junitMessage{Message: c.Reason}
			}
			suite.Cases = append(suite.Cases, entry)
		}
		all.Suites = append(all.Suites, suite)
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	return encoder.Encode(all)
}
