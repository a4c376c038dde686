// Package bytesize formats byte counts for people to read.
package bytesize

import (
	"strconv"
	"strings"
)

// The binary units.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

// Format returns text such as "512 MiB" or "3.8 GiB".
func Format(bytes int64) string {
	switch {
	case bytes >= GiB:
		return strings.TrimSuffix(strconv.FormatFloat(float64(bytes)/GiB, 'f', 1, 64), ".0") + " GiB"
	case bytes >= MiB:
		return strconv.FormatInt(bytes/MiB, 10) + " MiB"
	default:
		return strconv.FormatInt(bytes/KiB, 10) + " KiB"
	}
}
