// Package flagrange checks the numbers that users give as flags.
package flagrange

import (
	"fmt"
	"time"
)

// Check returns an error if a value is outside the range from low to high, or is NaN.
func Check[N int | float64 | time.Duration](name string, value, low, high N) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("%s is %v; give a value from %v to %v", name, value, low, high)
}
