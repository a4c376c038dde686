package guest

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/paddock-sandbox/paddock/guest/internal/volumefiles"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func volume(text string) int {
	var call guestwire.VolumeCall
	err := json.Unmarshal([]byte(text), &call)
	if err == nil {
		err = volumefiles.Do(call, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return volumefiles.ExitCode(err)
	}
	return 0
}
