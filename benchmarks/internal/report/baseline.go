package report

import (
	"fmt"
	"slices"
)

// noise is an absolute allowance for each unit, added to the relative tolerance so that jitter in a very small figure
// does not count as a regression.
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
	case was.Name == Slowest.Name: // The maximum comes from a single sample, so it is too noisy to compare.
		return false
	case was.countsFailures(): // Compare the worst runs, because a median would hide one bad run.
		return slices.Max(is.Runs) > slices.Max(was.Runs)
	// These are near 100%, so allow a drop of one percentage point instead of the relative tolerance.
	case was.Name == ServedWarm.Name || was.Name == ServedReady.Name:
		return value < slices.Min(was.Runs)-1
	case was.HigherIsBetter:
		return value < slices.Min(was.Runs)/(1+tolerance)
	default:
		return value > slices.Max(was.Runs)*(1+tolerance)+noise[was.Unit]
	}
}
