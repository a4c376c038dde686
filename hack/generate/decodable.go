package main

import (
	"math"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// The API server accepts some times, quantities and integers that the Go types cannot decode. One such object makes
// every list of its kind fail in the client, so any tenant could stop the controller and the router. These patterns,
// and the bounds in keepDecodable, make the API server reject such values.
const (
	timePattern     = `^[0-9]{4}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	quantityPattern = `^[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$`
)

func keepDecodable(schema *apiextensionsv1.JSONSchemaProps) {
	switch {
	case schema.Format == "date-time":
		schema.Pattern = timePattern
	case schema.XIntOrString && schema.Pattern != "":
		schema.Pattern = quantityPattern
	case schema.XIntOrString, schema.Format == "int32":
		if schema.Minimum == nil {
			schema.Minimum = new(float64(math.MinInt32))
		}
		if schema.Maximum == nil {
			schema.Maximum = new(float64(math.MaxInt32))
		}
	}
}
