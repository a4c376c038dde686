package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// The plot's size, in the units of the page's SVG.
const plotWidth, plotHeight = 400, 180

type chart struct {
	Title          string
	Lines          []line
	XTicks, YTicks []tick
}

type line struct {
	Name   string
	Colour int
	points []point
	// Path is the points, as an SVG polyline takes them.
	Path string
}

type point struct{ x, y float64 }

type tick struct {
	At    float64
	Label string
}

// axis maps a value to its position on the plot, from 0 to 1, and lists the values that get a tick mark.
type axis struct {
	share func(float64) float64
	ticks []float64
}

// charts returns the charts that a scenario has data for: its latency distribution, its latency and memory by number of
// sandboxes, and its counts over time.
func (r *Report) charts(scenario string) []chart {
	var distributions, latencies, memory, counts []line
	for i := range r.Subjects {
		name, result := r.Subjects[i].Name, r.Subjects[i].result(scenario)
		if result == nil {
			continue
		}
		if len(result.Latencies) > 0 {
			distributions = append(distributions, line{Name: name, Colour: i, points: distribution(result.Latencies)})
		}
		latencies = appendCurves(latencies, name, result, P50, P99, WholeRun)
		counts = appendSeries(counts, name, result)
		memory = appendCurves(memory, name, result, Controller, Router)
	}
	return slices.Concat(
		plot("Percent of claims served within a time, in ms", distributions, logarithmic),
		plot("Latency in ms, by claimed sandboxes", latencies, linear),
		plot("Memory in MiB, by claimed sandboxes", memory, linear),
		plot("Sandboxes, by seconds", counts, linear))
}

func distribution(samples []float64) []point {
	sorted := slices.Sorted(slices.Values(samples))
	points := make([]point, len(sorted))
	for i, sample := range sorted {
		points[i] = point{max(sample, 0.01), 100 * float64(i+1) / float64(len(sorted))}
	}
	return points
}

func appendCurves(lines []line, subject string, result *Result, quantities ...Quantity) []line {
	for _, quantity := range quantities {
		l := line{Name: subject + " " + quantity.Name, Colour: len(lines)}
		for _, metric := range result.curve(quantity.Name) {
			l.points = append(l.points, point{float64(metric.At), metric.Median})
		}
		if len(l.points) > 1 {
			lines = append(lines, l)
		}
	}
	return lines
}

func appendSeries(lines []line, subject string, result *Result) []line {
	for _, series := range result.Series {
		l := line{Name: subject + " " + series.Name, Colour: len(lines)}
		for _, p := range series.Points {
			l.points = append(l.points, point{p[0], p[1]})
		}
		if len(l.points) > 1 {
			lines = append(lines, l)
		}
	}
	return lines
}

func plot(title string, lines []line, xAxis func([]float64) axis) []chart {
	if len(lines) == 0 {
		return nil
	}
	var xs, ys []float64
	for _, l := range lines {
		for _, p := range l.points {
			xs, ys = append(xs, p.x), append(ys, p.y)
		}
	}
	c, x, y := chart{Title: title, Lines: lines}, xAxis(xs), linear(ys)
	for i, l := range lines {
		var path strings.Builder
		for _, p := range l.points {
			fmt.Fprintf(&path, "%.1f,%.1f ", plotWidth*x.share(p.x), plotHeight*(1-y.share(p.y)))
		}
		c.Lines[i].Path = path.String()
	}
	for _, value := range x.ticks {
		c.XTicks = append(c.XTicks, tick{plotWidth * x.share(value), number(value)})
	}
	for _, value := range y.ticks {
		c.YTicks = append(c.YTicks, tick{plotHeight * (1 - y.share(value)), number(value)})
	}
	return []chart{c}
}

// linear returns an axis that starts at zero and has at most five steps, each a round number.
func linear(values []float64) axis {
	top := max(slices.Max(values), 1)
	step := math.Pow(10, math.Floor(math.Log10(top/5)))
	for _, factor := range []float64{2, 2.5, 2} {
		if top/step > 5 {
			step *= factor
		}
	}
	steps := math.Ceil(top / step)
	a := axis{share: func(value float64) float64 { return value / (steps * step) }}
	for i := 0.0; i <= steps; i++ {
		a.ticks = append(a.ticks, i*step)
	}
	return a
}

func logarithmic(values []float64) axis {
	low := math.Floor(math.Log10(slices.Min(values)))
	high := max(math.Ceil(math.Log10(slices.Max(values))), low+1)
	a := axis{share: func(value float64) float64 { return (math.Log10(value) - low) / (high - low) }}
	for power := low; power <= high; power++ {
		a.ticks = append(a.ticks, math.Pow(10, power))
	}
	return a
}
