package outside

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
)

// bulkPath is served on every host: /bytes/N returns N bytes.
const bulkPath = "/bytes/"

// bulkBlock has only letters and digits, the slowest input for egress's search for secrets in a response.
var bulkBlock = func() (block []byte) {
	for len(block) < 64<<10 {
		block = append(block, strings.ToLower(rand.Text())...)
	}
	return block
}()

func bulk(w http.ResponseWriter, count string) {
	left, err := strconv.Atoi(count)
	if err != nil || left < 0 {
		http.Error(w, "Ask for a number of bytes, as in "+bulkPath+"1024.", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(left))
	for ; left > 0 && err == nil; left -= len(bulkBlock) {
		_, err = w.Write(bulkBlock[:min(left, len(bulkBlock))])
	}
}
