package main

import (
	"github.com/spf13/cobra"

	"github.com/semel-go/semel/internal/scenario"
)

var (
	anyFile  = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	yamlFile = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)

	// argumentCompletions has the commands whose one argument can be completed.
	argumentCompletions = map[string]cobra.CompletionFunc{
		"semel serve": yamlFile, "semel check": yamlFile, "semel backup": anyFile, "semel explain": scenarioNames,
	}
	// flagCompletions holds for every command that has the flag. A choice completes itself.
	flagCompletions = map[string]cobra.CompletionFunc{
		"db": anyFile, "journal": anyFile,
		"method": cobra.FixedCompletions([]string{"DELETE", "GET", "HEAD", "PATCH", "POST", "PUT"}, cobra.ShellCompDirectiveNoFileComp),
	}
)

// addCompletion makes the shell offer files only where one is wanted.
func addCompletion(cmd *cobra.Command) {
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	if complete := argumentCompletions[cmd.CommandPath()]; complete != nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return cobra.NoFileCompletions(cmd, args, typed)
			}
			return complete(cmd, args, typed)
		}
	}
	for name, complete := range flagCompletions {
		if cmd.Flag(name) != nil {
			completeFlag(cmd, name, complete)
		}
	}
	for _, child := range cmd.Commands() {
		addCompletion(child)
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails only for a flag that is missing or has one.
}

func scenarioNames(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, s := range scenario.All() {
		names = append(names, cobra.CompletionWithDesc(s.Name, s.Summary))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
