package main

import (
	"github.com/spf13/cobra"

	"emco/src/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of emcoctl",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { a.printer.line("emcoctl version " + version.String()) },
	}
}
