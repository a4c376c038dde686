package report

import (
	"fmt"
	"slices"
)

// noise is, by unit, a difference too small to mean anything however small the figure is.
var noise = map[string]float64{"ms": 2, "s": 1}

// Regressions describes each of a subject's figures that is missing, or that is
// worse than the baseline's worst run by more than the tolerance.
func (r *Report) Regressions(baseline *Report, subject string, tolerance float64) ([]string, error) {
	before := baseline.subject(subject)
	if before == nil || !slices.ContainsFunc(before.Results, func(r Result) bool { return len(r.Metrics) > 0 }) {
		return nil, fmt.Errorf("the baseline has no figures for %q; name one of its subjects with --subject", subject)
	}
	var found []string
	for _, old := range before.Results {
		result := r.subject(subject).result(old.Scenario)
		if result != nil && result.Error != "" {
			found = append(found, fmt.Sprintf("%s was cut short: %s", old.Scenario, result.Error))
		}
		for _, was := range old.Metrics {
			title := fmt.Sprintf("%s (%s nodes): %s", old.Scenario, old.Nodes, was.Title())
			if is := result.metric(was.Name, was.At); is == nil {
				found = append(found, title+" was not measured")
			} else if worse(*is, was, tolerance) {
				found = append(found, fmt.Sprintf("%s is %s %s, and was %s", title, is, was.Unit, was))
			}
		}
	}
	return found, nil
}

func worse(is, was Metric, tolerance float64) bool {
	switch value := is.Median; {
	case was.Name == Slowest.Name: // One sample decides it.
		return false
	case was.countsFailures(): // A median would hide one bad run.
		return slices.Max(is.Runs) > slices.Max(was.Runs)
	case was.Name == ServedWarm.Name || was.Name == ServedReady.Name: // A share that is near its ceiling gets one point.
		return value < slices.Min(was.Runs)-1
	case was.HigherIsBetter:
		return value < slices.Min(was.Runs)/(1+tolerance)
	default:
		return value > slices.Max(was.Runs)*(1+tolerance)+noise[was.Unit]
	}
}
