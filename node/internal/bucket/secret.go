package bucket

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// minKeyLength stands in for the slow key derivation that a chosen password would need.
const minKeyLength = 32

type secret struct {
	accessKey, secretKey string
	encryptionKeys       []string
}

func readSecret(dir string) (secret, error) {
	accessKey, accessErr := readValue(dir, "accessKey")
	secretKey, secretErr := readValue(dir, "secretKey")
	keys, keysErr := readValue(dir, "encryptionKeys")
	if err := errors.Join(accessErr, secretErr, keysErr); err != nil {
		return secret{}, err
	}
	s := secret{accessKey: accessKey, secretKey: secretKey}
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
