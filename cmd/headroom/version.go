package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in packaged builds.
var version string

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func versionCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return c.show(map[string]string{"version": currentVersion(), "go": runtime.Version(), "arch": runtime.GOARCH}, func() {
				fmt.Fprintf(c.out, "headroom %s (%s, %s)\n", currentVersion(), runtime.Version(), runtime.GOARCH)
			})
		},
	})
}
