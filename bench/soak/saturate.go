package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/scratch"
	"headroom/internal/fakehost"
	"headroom/internal/resptest"
)

const (
	// A sample is on time if it is late by less than the fastest interval.
	mostLate = 100 * time.Millisecond
	// saturatedShare of a core is the least that counts as saturation.
	saturatedShare = 0.9
)

// timeSamples runs an agent on one core, and times its samples from outside by
// its opening the fixture's I/O pressure, which nothing but a sample reads.
func timeSamples() (status int) {
	runtime.GOMAXPROCS(16) // so that the timing waits for no goroutine of the load
	measure.Table("Gaps between samples, on one core", "interval", "cache", "gaps", "median, ms", "longest, ms", "agent's share of the core")
	var faults []string
	for _, rate := range []struct {
		interval, span time.Duration
		available      float64
	}{{5 * time.Second, 42 * time.Second, 60}, {100 * time.Millisecond, 20 * time.Second, 10.01}} {
		for _, cache := range []string{"idle", "saturated"} {
			gaps, share := sampleGaps(rate.available, rate.span, cache == "saturated")
			longest := slices.Max(gaps)
			measure.Row(rate.interval.String(), cache, strconv.Itoa(len(gaps)),
				fmt.Sprintf("%.1f", 1000*measure.Median(gaps)), fmt.Sprintf("%.1f", 1000*longest), fmt.Sprintf("%.0f%%", 100*share))
			if longest > (rate.interval + mostLate).Seconds() {
				faults = append(faults, fmt.Sprintf("VIOLATION at %s, %s: a sample was over %s late", rate.interval, cache, mostLate))
			}
			if cache == "saturated" && share < saturatedShare {
				faults = append(faults, fmt.Sprintf("VOID at %s: the agent did not fill its core; run this on an idle machine with two", rate.interval))
			}
		}
	}
	fmt.Printf("\n%s\n", strings.Join(faults, "\n"))
	return min(len(faults), 1)
}

// sampleGaps returns the gaps in seconds, and the share of a core that the agent used.
func sampleGaps(available float64, span time.Duration, saturated bool) (gaps []float64, share float64) {
	space := scratch.New("saturate")
	defer space.Close()
	host := fakehost.New(space)
	host.SetAvailable(available)
	// The cache keeps its size although memory is short.
	config := space.Write("agent.toml", fmt.Sprintf(`state_dir = "state"
runtime_dir = "run"
host.root = %q
cache = {max_memory = "32MiB", min_memory = "32MiB"}
`, host.Root))
	agent := exec.Command("taskset", "--cpu-list", "0", "headroom", "run", "--config", config)
	agent.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	measure.Check(agent.Start())
	space.Cleanup(func() { _, _ = agent.Process.Kill(), agent.Wait() })

	ctx, cancel := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	if saturated {
		for _, requests := range pipelines() {
			clients.Go(func() { hammer(ctx, space.Path("run/cache.sock"), requests) })
		}
	}
	time.Sleep(2 * time.Second) // the first two samples are a second apart
	process := measure.Process(agent.Process.Pid)
	used, from := process.CPU(), now()
	opens := watchOpens(host.Root+"/proc/pressure/io", span)
	for i := 1; i < len(opens); i++ {
		gaps = append(gaps, (opens[i] - opens[i-1]).Seconds())
	}
	return gaps, (process.CPU() - used).Seconds() / (now() - from).Seconds()
}

// watchOpens returns when a file is opened, until the first time after span.
func watchOpens(path string, span time.Duration) (times []time.Duration) {
	watcher := measure.Must(unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK))
	measure.Must(unix.InotifyAddWatch(watcher, path, unix.IN_OPEN))
	events := os.NewFile(uintptr(watcher), "inotify")
	defer events.Close()
	measure.Check(events.SetDeadline(time.Now().Add(span + patience)))
	for end := now() + span; now() < end; {
		measure.Must(events.Read(make([]byte, unix.SizeofInotifyEvent)))
		times = append(times, now())
	}
	return times
}

// pipelines returns what each client sends, over and over: small requests in
// bulk, and then the slowest commands on the full cache that those leave.
func pipelines() []string {
	const keys, fields = 300_000, 20_000
	each := func(count int, request func(key string) string) string {
		var all strings.Builder
		for i := range count {
			all.WriteString(request(string(measure.AppendKey(nil, i))))
		}
		return all.String()
	}
	encode := resptest.Encode
	sets := each(keys, func(key string) string { return encode("SET", key, strings.Repeat("v", 100), "EX", "60") })
	gets := each(keys, func(key string) string { return encode("GET", key) })
	hash := each(fields, func(key string) string { return encode("HSET", "hash", key, "value") }) + encode("HGETALL", "hash")
	large := encode("SET", "large", strings.Repeat("v", measure.MiB)) + encode("GET", "large")
	listing := encode("KEYS", "*1*2*3*4*5") + encode("SCAN", "0", "COUNT", "10000")
	return []string{sets, gets, large, hash + listing, sets + listing + encode("FLUSHALL")}
}

// hammer sends without waiting for replies, and connects again if it is dropped.
func hammer(ctx context.Context, socket, requests string) {
	bytes := []byte(requests)
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			continue
		}
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		context.AfterFunc(ctx, func() { conn.Close() })
		for err == nil {
			_, err = conn.Write(bytes)
		}
	}
}
