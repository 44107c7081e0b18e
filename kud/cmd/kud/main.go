// Command kud runs local Kubernetes clusters, and does the small jobs that
// would otherwise make the scripts in this folder depend on kubectl and curl.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	root := &cobra.Command{
		Use:               "kud",
		Short:             "Local Kubernetes clusters for trying and testing EMCO",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetOut(os.Stdout)
	root.AddCommand(upCommand(), downCommand(), podsCommand(), whichCommand(), portCommand(), probeCommand())
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "kud:", err)
		os.Exit(1)
	}
}
