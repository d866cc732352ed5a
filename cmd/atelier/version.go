package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"atelier/engine"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the release or commit, and the database format that it writes",
		Args:  folders(0, 0),
		Run:   func(cmd *cobra.Command, _ []string) { cmd.Print(versionText()) },
	}
}

func versionText() string {
	return fmt.Sprintf("atelier %s\nBuilt with %s for %s/%s. Database format %d.\n", engine.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, engine.DBFormat())
}
