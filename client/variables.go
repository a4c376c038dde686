package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// setVariables gives the guest variables for every later command. Setting them twice does no harm, so it retries.
func (s *Sandbox) setVariables(ctx context.Context, variables map[string]string) error {
	if len(variables) == 0 {
		return nil
	}
	content, _ := json.Marshal(variables) // A map of strings always encodes.
	err := retry(ctx, isTransient, func() error {
		_, err := decode[struct{}](s.call(ctx, http.MethodPut, guestwire.VariablesPath, nil, bytes.NewReader(content)))
		return err
	})
	if err != nil {
		return fmt.Errorf("set the variables of sandbox %s: %w", s.displayName(), err)
	}
	return nil
}
