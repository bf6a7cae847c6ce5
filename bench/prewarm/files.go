package main

import (
	"fmt"
	"os"
	"path/filepath"

	"headroom/bench/internal/measure"
	"headroom/internal/human"
)

// measureFiles times "headroom files" beside Debian's vmtouch and fincore.
func measureFiles(r *run) {
	program := r.build()
	const layout = "%-24s %9s %9s %9s\n"
	fmt.Printf("\n"+layout, "files", "Headroom", "vmtouch", "fincore")
	compare := func(label, path string) {
		t := r.timeCommands(nil, []string{program, "files", path}, []string{"vmtouch", "--", path},
			[]string{"find", path, "-type", "f", "-exec", "fincore", "{}", "+"})
		fmt.Printf(layout, label, human.Duration(t[0]), human.Duration(t[1]), human.Duration(t[2]))
	}
	const perDirectory = 1000
	tree, made := r.Path("tree"), 0
	for _, files := range []int{10_000, 100_000} {
		for ; made < files; made++ {
			sub := filepath.Join(tree, fmt.Sprint(made/perDirectory))
			measure.Check(os.MkdirAll(sub, 0o700))
			measure.Check(os.WriteFile(filepath.Join(sub, fmt.Sprint(made)), []byte("x"), 0o600))
		}
		compare(fmt.Sprint(files, " files"), tree)
	}
	sparse := r.Path("sparse")
	measure.Check(os.WriteFile(sparse, make([]byte, 1<<20), 0o600))
	for _, size := range []int64{10 << 30, 100 << 30} {
		measure.Check(os.Truncate(sparse, size))
		compare(human.Bytes(size)+", sparse", sparse)
	}
}
