package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/semel-go/semel/runner"
)

// choice is a flag that takes one of a few words, in any letter case.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func addChoice[T ~string](cmd *cobra.Command, value *T, name, usage string, allowed ...T) {
	c := choice[T]{value, allowed}
	cmd.Flags().Var(c, name, usage+": "+c.words())
	completeFlag(cmd, name, cobra.FixedCompletions(strings.Split(c.words(), "|"), cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) String() string { return string(*c.value) }

func (choice[T]) Type() string { return "string" }

func (c choice[T]) words() (words string) {
	for _, word := range c.allowed {
		words = joinSet("|", words, string(word))
	}
	return words
}

func (c choice[T]) Set(text string) error {
	if *c.value = T(strings.ToLower(strings.TrimSpace(text))); !slices.Contains(c.allowed, *c.value) {
		return fmt.Errorf("it takes %s", c.words())
	}
	return nil
}

// addDecision adds the flags that fill in the record of a decision.
func addDecision(cmd *cobra.Command, d *runner.Decision) {
	cmd.Flags().StringVar(&d.By, "by", "", "who decides (default: your user name)")
	cmd.Flags().StringVar(&d.Reason, "reason", "", "why, for the record (required for a decision)")
}

func checkDecision(cmd *cobra.Command, d *runner.Decision) error {
	if strings.TrimSpace(d.Reason) == "" {
		return fmt.Errorf("%s needs --reason, which is recorded with the decision", cmd.Name())
	}
	d.By = cmp.Or(d.By, userName())
	return nil
}

// refuseEmpty catches a shell variable that is not set, which would pass for a flag left out.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}
