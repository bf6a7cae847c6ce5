package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"headroom/internal/atomicfile"
	"headroom/internal/human"
	"headroom/probe"
)

func captureCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "capture DIR",
		Short: "Save the kernel's files, for replay",
		Long:  "Save the kernel's files and each disk's figures in DIR, which must be new or empty.",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := c.load()
			if err != nil {
				return err
			}
			dir := args[0]
			if entries, _ := os.ReadDir(dir); len(entries) > 0 {
				return fmt.Errorf("%s is not empty; name a new directory", dir)
			}
			files, err := probe.New(cfg.Probe).Capture()
			if err != nil {
				return err
			}
			if err := saveCapture(dir, files); err != nil {
				return err
			}
			fmt.Fprintf(c.out, "saved %d files in %s\n", len(files), human.Text(dir))
			return nil
		},
	}
}

// saveCapture writes meminfo last. Replay vouches for nothing without it, whereas
// it takes any other missing file for something that the host lacks.
func saveCapture(dir string, files map[string][]byte) error {
	const last = "proc/meminfo"
	save := func(name string) error {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return atomicfile.Write(path, files[name], 0o644)
	}
	for name := range files {
		if name == last {
			continue
		}
		if err := save(name); err != nil {
			return err
		}
	}
	return save(last)
}
