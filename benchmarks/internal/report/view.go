package report

import "slices"

// view is a report arranged for display, with a section for each scenario and a column for each subject.
type view struct {
	*Report
	Sections []section
}

type section struct {
	Result
	Columns []string
	Rows    []row
	Notes   []string
	Charts  []chart
}

type row struct {
	Quantity
	Cells []string
}

func (r *Report) view() view {
	v := view{Report: r}
	for _, subject := range r.Subjects {
		for _, result := range subject.Results {
			if !slices.ContainsFunc(v.Sections, func(s section) bool { return s.Scenario == result.Scenario }) {
				v.Sections = append(v.Sections, r.section(result))
			}
		}
	}
	return v
}

func (r *Report) section(first Result) section {
	s := section{Result: first}
	var results []*Result
	for i := range r.Subjects {
		name, result := r.Subjects[i].Name, r.Subjects[i].result(first.Scenario)
		switch {
		case result == nil:
			continue
		case result.NotRun != "":
			s.Notes = append(s.Notes, name+" was not run: "+result.NotRun)
			continue
		case result.Error != "":
			s.Notes = append(s.Notes, name+" was cut short: "+result.Error)
		}
		s.Columns, results = append(s.Columns, name), append(results, result)
		for _, metric := range result.Metrics {
			if !slices.ContainsFunc(s.Rows, func(r row) bool { return r.Quantity == metric.Quantity }) {
				s.Rows = append(s.Rows, row{Quantity: metric.Quantity})
			}
		}
	}
	for i := range s.Rows {
		for _, result := range results {
			cell := ""
			if metric := result.metric(s.Rows[i].Name, s.Rows[i].At); metric != nil {
				cell = metric.String()
			}
			s.Rows[i].Cells = append(s.Rows[i].Cells, cell)
		}
	}
	s.Charts = r.charts(first.Scenario)
	return s
}
