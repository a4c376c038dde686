package main

import (
	"regexp"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
)

func FuzzWhatTheSchemaAcceptsDecodes(f *testing.F) {
	for _, seed := range []string{
		"2099-01-31T18:00:00Z", "2099-01-31t18:00:00z", "2099-01-31T18:00:00+99:99", "2099-01-31T18:00:00x5Z", "2099-02-30T18:00:00Z",
		"512Mi", "0.5", "1e3", "1e1.5", "1e999999999", "5.", "+.5m",
	} {
		f.Add(seed)
	}
	times, quantities := regexp.MustCompile(timePattern), regexp.MustCompile(quantityPattern)
	f.Fuzz(func(t *testing.T, text string) {
		if strfmt.IsDateTime(text) && times.MatchString(text) {
			if _, err := time.Parse(time.RFC3339, text); err != nil {
				t.Error(err)
			}
		}
		if quantities.MatchString(text) {
			if _, err := resource.ParseQuantity(text); err != nil {
				t.Errorf("%q: %v", text, err)
			}
		}
	})
}
