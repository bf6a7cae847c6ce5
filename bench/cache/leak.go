package main

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"headroom/bench/internal/measure"
)

// The made-up host of the leak section. What is spare is just enough for the
// agent to sample at its slowest, which is the worst case.
const (
	leakHost, leakSpare, leakCache = 464 * measure.MiB, 140 * measure.MiB, 128 * measure.MiB
	leakSize                       = leakSpare + 40*measure.MiB
)

// leak plays a leak in real time. No memory is taken: the host's MemAvailable is
// what the leak would leave, plus what the agent has really given back.
func leak() {
	rates := []int{20, 40, 80}
	columns := []string{""}
	for _, rate := range rates {
		columns = append(columns, fmt.Sprint(rate, " MB/s"))
	}
	measure.Table("Least MiB available, as a leak takes 40 more than the 140 that a full 128 MiB cache leaves on a 464 MiB host:", columns...)
	agent := *products[0]
	agent.sampleInterval = "5s" // the default
	for _, size := range []int{30, 1000} {
		row := []string{fmt.Sprintf("%d-byte values", size)}
		for _, rate := range rates {
			agent.with(leakCache, "allkeys-lru", func(s *server) {
				row = append(row, fmt.Sprintf("%.0f", s.leak(size, float64(rate)*1e6)/measure.MiB))
			})
		}
		measure.Row(row...)
	}
}

// leak begins just after a sample, and returns the least memory that was available.
func (s *server) leak(valueSize int, perSecond float64) (least float64) {
	const step, aftermath = 10 * time.Millisecond, time.Second
	s.setMemory(leakHost>>10, leakSpare>>10)
	c := s.dial()
	defer c.Close()
	c.fill(0, leakCache/(measure.KeySize+valueSize), valueSize)
	s.awaitSample()
	s.awaitSample() // the agent knows of the cache what it learnt at the sample before
	full, start := s.Private(), time.Now()
	least = leakSpare
	for lasts := time.Duration(leakSize/perSecond*float64(time.Second)) + aftermath; time.Since(start) < lasts; time.Sleep(step) {
		available := leakSpare - min(time.Since(start).Seconds()*perSecond, leakSize) + full - s.Private()
		s.setMemory(leakHost>>10, int(max(available, 0))>>10)
		least = min(least, available)
	}
	return least
}

// awaitSample returns once the agent has next read the host's memory.
func (s *server) awaitSample() {
	fd := measure.Must(unix.InotifyInit1(unix.IN_CLOEXEC))
	defer unix.Close(fd)
	measure.Must(unix.InotifyAddWatch(fd, s.path("proc/meminfo"), unix.IN_ACCESS))
	measure.Must(unix.Read(fd, make([]byte, 256)))
	time.Sleep(20 * time.Millisecond) // for the rest of its reads
}
