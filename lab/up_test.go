package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
)

func given(flags ...string) func(string) bool {
	return func(flag string) bool { return slices.Contains(flags, flag) }
}

func TestARunningLabRefusesWhatOnlyANewOneCouldHave(t *testing.T) {
	for want, c := range map[string]struct {
		running node.Config
		options upOptions
	}{
		"--cni bridge":        {node.Config{}, upOptions{nodes: 1, cni: node.Cilium, given: given("cni")}},
		"--defaults=false":    {node.Config{}, upOptions{nodes: 1, defaults: true, given: given("defaults")}},
		"no memory sleep":     {node.Config{PlainRunsc: true}, upOptions{nodes: 1, noStore: true, given: given("no-store")}},
		"can't shrink":        {node.Config{}, upOptions{nodes: 1, given: given("nodes")}},
		"Cilium has one node": {node.Config{CNI: node.Cilium}, upOptions{nodes: 2, given: given("nodes")}},
	} {
		var lab instance.Lab
		lab.Node, lab.Nodes = c.running, []*instance.Machine{{}, {}}
		if err := c.options.inherit(&lab); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}

func TestUpWithoutFlagsKeepsTheLabsSettings(t *testing.T) {
	var lab instance.Lab
	lab.Node.PlainRunsc, lab.NoStore = true, true
	options := upOptions{nodes: 1, given: given()}
	if err := options.inherit(&lab); err != nil || !options.defaults || !options.noStore {
		t.Errorf("got %+v, %v", options, err)
	}
}
