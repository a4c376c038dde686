package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	yamlv3 "go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"
)

const maxValuesBytes = 1 << 20

// Values are a chart's settings. The chart's schema is their type.
type Values = chartutil.Values

// ReadValues merges values files as Helm does, with later files taking precedence. It returns an error for what Helm
// would silently drop: a repeated key, or a second YAML document.
func ReadValues(paths ...string) (Values, error) {
	merged := Values{}
	for _, path := range paths {
		values, err := readValues(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		merged = chartutil.MergeTables(values, merged)
	}
	return merged, nil
}

func readValues(path string) (Values, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxValuesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxValuesBytes {
		return nil, errors.New("it is over 1 MiB: name a values file")
	}
	documents := yamlv3.NewDecoder(bytes.NewReader(text))
	for first := true; ; first = false {
		var document map[string]any
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if !first && len(document) > 0 {
			return nil, errors.New("it holds several YAML documents: remove the --- between them")
		}
	}
	var values Values
	if err := yaml.Unmarshal(text, &values); err != nil || values != nil {
		return values, err
	}
	return nil, errors.New("it holds no values: to take the defaults, leave it out")
}
