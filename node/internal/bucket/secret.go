package bucket

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// minKeyLength stands in for the slow key derivation that a chosen password would need.
const minKeyLength = 32

type secret struct {
	// accessKey and secretKey are both empty if the agent is to use its pod's identity.
	accessKey, secretKey, sessionToken string
	// authority, if any, is in PEM.
	authority      string
	encryptionKeys []string
}

func readSecret(dir string) (s secret, err error) {
	keys, err := readValue(dir, "encryptionKeys")
	errs := []error{err}
	for name, field := range map[string]*string{"accessKey": &s.accessKey, "secretKey": &s.secretKey, "sessionToken": &s.sessionToken, "ca.crt": &s.authority} {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			*field, err = readValue(dir, name)
			errs = append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return secret{}, err
	}
	if (s.accessKey == "") != (s.secretKey == "") {
		return secret{}, errors.New("the snapshot store's Secret has only one of accessKey and secretKey; add the other")
	}
	for line := range strings.Lines(keys) {
		key := strings.TrimSpace(line)
		if key == "" {
			continue
		}
		if len(key) < minKeyLength {
			return secret{}, fmt.Errorf("key %d of encryptionKeys in the snapshot store's Secret has fewer than %d characters; "+
				"make one with: openssl rand -base64 32", len(s.encryptionKeys)+1, minKeyLength)
		}
		s.encryptionKeys = append(s.encryptionKeys, key)
	}
	return s, nil
}

func readValue(dir, name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		// Not wrapped: to callers, fs.ErrNotExist means that the snapshot is gone.
		return "", fmt.Errorf("the snapshot store's Secret has no readable %s (%s); add it", name, err.Error())
	}
	value := strings.TrimSpace(string(text))
	if value == "" {
		return "", fmt.Errorf("%s in the snapshot store's Secret is empty; set it", name)
	}
	return value, nil
}
