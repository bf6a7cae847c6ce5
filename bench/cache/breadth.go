package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"headroom/bench/internal/measure"
	"headroom/internal/resptest"
)

var breadthRows = flag.String("rows", "", "regular expression that selects rows of the breadth section")

// A job is a kind of request, and the contents that it finds.
type job struct {
	title string
	// prepare fills an empty cache, and is not timed.
	prepare func(*client)
	// request is commands with ";" between them. In each, see expand.
	request string
	count   int // of requests in a run

	depth   int  // of a pipeline; 1 if zero
	clients int  // 4 if zero
	tcp     bool // and not the Unix socket
	// destroys says that there is one run, and that the server's
	// CPU is counted until it has finished in the background.
	destroys bool
}

// breadth runs each job against the agent and Valkey in turn.
func breadth() {
	among := slices.DeleteFunc(slices.Clone(products), func(p *product) bool { return p.name != "headroom" && p.name != "valkey" })
	if len(among) < 2 {
		return
	}
	measure.Table("Requests per second of server CPU, by command and size:", "", "headroom", "valkey", "ratio")
	chosen := regexp.MustCompile(*breadthRows)
	together(among, 1024*measure.MiB, func(servers []*server) {
		var pending func(*client) // what a job that was left out would have prepared
		for _, j := range jobs() {
			if j.prepare == nil {
				j.prepare = pending
			}
			if pending = nil; !chosen.MatchString(j.title) {
				pending = j.prepare
				continue
			}
			rates := j.race(servers)
			measure.Row(j.title, rate(rates[0]), rate(rates[1]), fmt.Sprintf("%.2f", rates[0]/rates[1]))
		}
	})
}

// rate keeps three digits.
func rate(perSecond float64) string {
	return strconv.FormatFloat(measure.Must(strconv.ParseFloat(fmt.Sprintf("%.3g", perSecond), 64)), 'f', -1, 64)
}

// race returns each server's median rate.
func (j *job) race(servers []*server) (medians []float64) {
	runs := 3
	if j.destroys {
		runs = 1
	}
	rates := make([][]float64, len(servers))
	for run := range runs {
		pipelines := j.pipelines()
		if j.prepare != nil && run == 0 {
			for _, s := range servers {
				c := s.dial()
				c.call("FLUSHALL", "SYNC")
				j.prepare(c)
				c.Close()
			}
			quiesce(servers...)
		}
		for i, s := range servers {
			rates[i] = append(rates[i], j.run(s, pipelines))
		}
	}
	for _, r := range rates {
		medians = append(medians, measure.Median(r))
	}
	return medians
}

// pipelines returns what each client writes at once, as often as it writes. Long
// ones are made once, and repeated.
func (j *job) pipelines() (all [][]byte) {
	const mostBytes = 32 * measure.MiB
	for made := 0; len(all) < j.count/max(j.depth, 1); {
		if made > mostBytes {
			all = append(all, all[rand.IntN(len(all))])
			continue
		}
		var pipeline []byte
		for range max(j.depth, 1) {
			for command := range strings.SplitSeq(j.request, ";") {
				pipeline = append(pipeline, resptest.Encode(expand(command)...)...)
			}
		}
		all, made = append(all, pipeline), made+len(pipeline)
	}
	return all
}

// expand makes a command's arguments. In its text, key:N is one of the first N
// keys, bytes:N is a value of that size, cursor is a place in a scan, and N*
// repeats all that follows.
func expand(command string) (args []string) {
	for rest := command; rest != ""; {
		var word string
		word, rest, _ = strings.Cut(rest, " ")
		kind, number, _ := strings.Cut(word, ":")
		n, _ := strconv.Atoi(number)
		if times, err := strconv.Atoi(strings.TrimSuffix(word, "*")); err == nil && strings.HasSuffix(word, "*") {
			for range times {
				args = append(args, expand(rest)...)
			}
			return args
		}
		switch {
		case kind == "key" && n > 0:
			word = string(measure.AppendKey(nil, rand.IntN(n)))
		case kind == "cursor":
			word = fmt.Sprint(rand.IntN(1 << 16))
		case kind == "bytes":
			word = string(filler[:n])
		}
		args = append(args, word)
	}
	return args
}

func (j *job) run(s *server, pipelines [][]byte) (perSecond float64) {
	network, address := "unix", s.socket()
	if j.tcp {
		network, address = "tcp", s.tcpAddress()
	}
	clients := make([]*client, min(len(pipelines), max(j.clients, 4)))
	for i := range clients {
		clients[i] = s.newClient(measure.Must(net.Dial(network, address)))
		defer clients[i].Close()
		clients[i].exchange([]byte("PING\r\n"), 1)
	}
	replies := max(j.depth, 1) * (1 + strings.Count(j.request, ";"))
	before := s.CPU()
	var wg sync.WaitGroup
	for first, c := range clients {
		wg.Go(func() {
			for i := first; i < len(pipelines); i += len(clients) {
				c.exchange(pipelines[i], replies)
			}
		})
	}
	if wg.Wait(); j.destroys {
		quiesce(s)
	}
	return float64(len(pipelines)*max(j.depth, 1)) / (s.CPU() - before).Seconds()
}

// quiesce waits for servers to finish what they do in the background.
func quiesce(servers ...*server) {
	const wait, idle = 600 * time.Millisecond, 10 * time.Millisecond // the agent starts tidying after 500 ms
	spent := func() (total time.Duration) {
		for _, s := range servers {
			total += s.CPU()
		}
		return total
	}
	for last, now := -idle, spent(); now-last >= idle; last, now = now, spent() {
		time.Sleep(wait)
	}
}

// exchange writes requests and passes over so many replies, none of which may be an error.
func (c *client) exchange(requests []byte, replies int) {
	measure.Must(c.Write(requests))
	for ; replies > 0; replies-- {
		line := c.line()
		n, _ := strconv.Atoi(string(line[1:]))
		switch {
		case line[0] == '-':
			measure.Check(fmt.Errorf("%.60q got %s", requests, line))
		case line[0] == '*':
			replies += max(n, 0)
		case line[0] == '$' && n >= 0:
			measure.Must(c.in.Discard(n + len("\r\n")))
		}
	}
}
