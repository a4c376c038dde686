// Package rules matches a gVisor sandbox's events against conditions in CEL.
package rules

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/trace"
)

//go:embed builtin.yaml
var builtin []byte

const maxRules, maxName = 256, 128

// Rule is an entry of a rules file.
type Rule struct {
	Name     string            `json:"rule"`
	Priority v1alpha1.Priority `json:"priority"`
	Tags     []string          `json:"tags"`
	// When has a condition for each kind of event that the rule looks at.
	When map[trace.Kind]string `json:"when"`
	// Except holds conditions of which any one overrides a match.
	Except  []string `json:"except"`
	Enabled *bool    `json:"enabled"`
}

// Set is the rules in force. It is safe for concurrent use.
type Set struct {
	apiAddress string
	byKind     map[trace.Kind][]check
}

type check struct {
	rule   *Rule
	when   cel.Program
	except []cel.Program
}

// Load returns the built-in rules, as amended by an operator's file. apiAddress is the Kubernetes Service's.
func Load(amendments []byte, apiAddress string) (*Set, error) {
	all, err := parse(amendments)
	if err != nil {
		return nil, err
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	set := &Set{apiAddress, map[trace.Kind][]check{}}
	for _, rule := range all {
		if err := set.add(env, rule); err != nil {
			return nil, fmt.Errorf("rule %q: %w", rule.Name, err)
		}
	}
	return set, nil
}

func parse(amendments []byte) (all []*Rule, err error) {
	var extra []Rule
	if err := errors.Join(yaml.UnmarshalStrict(builtin, &all), yaml.UnmarshalStrict(amendments, &extra)); err != nil {
		return nil, fmt.Errorf("the rules must be a list with the keys rule, priority, tags, when, except and enabled: %w", err)
	}
	if len(extra) > maxRules {
		return nil, fmt.Errorf("there are %d rules, and the limit is %d", len(extra), maxRules)
	}
	for _, change := range extra {
		i := slices.IndexFunc(all, func(rule *Rule) bool { return rule.Name == change.Name })
		if i < 0 {
			all = append(all, &change)
			continue
		}
		all[i].amend(change)
	}
	return all, nil
}

func (r *Rule) amend(change Rule) {
	if change.Priority != "" {
		r.Priority = change.Priority
	}
	if change.Enabled != nil {
		r.Enabled = change.Enabled
	}
	if r.When == nil {
		r.When = map[trace.Kind]string{}
	}
	maps.Copy(r.When, change.When)
	r.Tags, r.Except = append(r.Tags, change.Tags...), append(r.Except, change.Except...)
}

func (s *Set) add(env *cel.Env, rule *Rule) error {
	switch {
	case strings.TrimSpace(rule.Name) == "" || len(rule.Name) > maxName:
		return fmt.Errorf("give it a name of 1 to %d bytes under the key rule", maxName)
	case len(rule.When) == 0:
		return errors.New("it has no condition under when; to amend a built-in rule, spell its name exactly")
	case rule.Priority.Rank() < 0:
		return fmt.Errorf("its priority is %q; use Debug, Informational, Notice, Warning, Error, Critical, Alert or Emergency",
			rule.Priority)
	case rule.Enabled != nil && !*rule.Enabled:
		return nil
	}
	var except []cel.Program
	for _, text := range rule.Except {
		program, err := compile(env, text)
		if err != nil {
			return fmt.Errorf("except: %w", err)
		}
		except = append(except, program)
	}
	for kind, text := range rule.When {
		if !slices.Contains(trace.Kinds, kind) {
			return fmt.Errorf("there are no %q events; choose from %v", kind, trace.Kinds)
		}
		when, err := compile(env, text)
		if err != nil {
			return fmt.Errorf("when.%s: %w", kind, err)
		}
		s.byKind[kind] = append(s.byKind[kind], check{rule, when, except})
	}
	return nil
}

func compile(env *cel.Env, text string) (cel.Program, error) {
	ast, issues := env.Compile(text)
	if err := issues.Err(); err != nil {
		return nil, err
	}
	if ast.OutputType() != cel.BoolType {
		return nil, fmt.Errorf("the condition gives a %s; compare it with something", ast.OutputType())
	}
	return env.Program(ast, cel.EvalOptions(cel.OptOptimize))
}

// Match returns the rules that an event in a pod matches. A condition that fails, as by
// indexing past the end of a list, is false, and counted in failures.
func (s *Set) Match(event *trace.Event, namespace, pod string) (matched []*Rule, failures int) {
	input := &subject{event, namespace, pod, s.apiAddress}
	holds := func(program cel.Program) bool {
		result, _, err := program.Eval(input)
		if err != nil {
			failures++
		}
		return result == types.True
	}
	for _, check := range s.byKind[event.Kind] {
		if holds(check.when) && !slices.ContainsFunc(check.except, holds) {
			matched = append(matched, check.rule)
		}
	}
	return matched, failures
}
