package main

import (
	"github.com/spf13/cobra"

	"headroom/pgcache"
)

func filesCommand(c *cli) *cobra.Command {
	var top uint
	cmd := c.reporting(&cobra.Command{
		Use:   "files PATH...",
		Short: "Show how much of each file or tree is in the page cache",
		Long: "Show how much of each file or tree is in the page cache and not yet on disk, largest first.\n" +
			"Nothing is read, so nothing is loaded or evicted. Exits 1 if a file could not be measured.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			survey, err := pgcache.SurveyFiles(cmd.Context(), paths, int(min(top, 1e9)))
			if err != nil {
				return err
			}
			return c.showAndExit(min(survey.Skipped, 1), survey, func() { c.out.Files(survey) })
		},
	})
	cmd.Flags().UintVar(&top, "top", 20, "list `N` files from within the trees; 0 lists all")
	return cmd
}
