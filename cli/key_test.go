package cli_test

import (
	"testing"
)

func TestKeysArePrintedOnceAndStoredAsHashes(t *testing.T) {
	stand := start(t)
	expect(t, stand, `key=$(paddock key create backend --ttl 1h --rate 5); echo "$key" | grep -c '^e2b_[0-9a-f]*$'
		paddock key list -o json >list; grep -c "$(printf %s "$key" | sha256sum | cut -c-64)" list; grep -c "$key" list
		paddock key list | awk '{print $1, $2, $3}'`, 0, "1\n1\n0\nNAME MAX-SANDBOXES RATE\nbackend 100 5\n", "cannot be shown again")
	for script, want := range map[string]string{
		"paddock key create backend":                 "choose another name",
		"paddock key create Backend":                 "lower-case",
		"paddock key create other --ttl 0":           "at least 1s",
		"paddock key create other --rate 5000":       "requestsPerSecond",
		"paddock key create other --manifest k":      "--namespace",
		"paddock key create o -n team --manifest ''": "new file",
		"paddock key delete other":                   "paddock key list",
	} {
		expect(t, stand, script, 125, "", want)
	}
	expect(t, stand, "paddock key delete backend && paddock key list", 0, "", "no keys")
	expect(t, stand, `key=$(KUBECONFIG=/nowhere paddock key create ci -n team --manifest k.yaml)
		grep -c -e "hash: .*$(printf %s "$key" | sha256sum | cut -c-64)" -e 'namespace: team' -e 'kind: SandboxKey' k.yaml
		paddock key create ci -n team --manifest k.yaml`, 125, "3\n", "new file")
}
