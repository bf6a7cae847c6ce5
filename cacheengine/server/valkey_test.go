//go:build integration

package server

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// startValkey runs the valkey-server on PATH and returns its socket.
func startValkey(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "s")
	cmd := exec.Command("valkey-server", "--port", "0", "--unixsocket", path, "--save", "", "--dir", dir)
	must(t, cmd.Start())
	t.Cleanup(func() {
		must(t, cmd.Process.Kill())
		_ = cmd.Wait() // reports the kill
	})
	eventually(t, "Valkey listens", func() bool {
		conn, err := net.Dial("unix", path)
		return err == nil && conn.Close() == nil
	})
	return path
}

// The transcripts are only worth having if they describe the real thing.
func TestTranscriptsHoldForValkey(t *testing.T) {
	path := startValkey(t)
	playTranscripts(t, func(t *testing.T) (*client, *client) { return dial(t, "unix", path), dial(t, "unix", path) })
}

// Deadlines are either long past or far off, so that the two clocks cannot
// disagree on what exists. Relative ones lie apart from absolute ones, and from
// each other: only one can be compared with itself, which the templates avoid.
var vocabulary = map[string][]string{
	"key":   {"a", "b", "c", "user:1", "user:2", "", "h1", "h2", "\x00\xff\r\n"},
	"field": {"f", "g", "n", "", filler(100)},
	"value": {"", "v", "0", "1", "-7", "007", " 1", "3.25", "1e3", "9223372036854775807", "-9223372036854775808", filler(70), filler(5000)},
	"int":   {"0", "1", "-1", "2", "-3", "10", "300", "x", "1.5", "+1", "9223372036854775807", "-9223372036854775808"},
	"small": {"0", "1", "-1", "5", "2000", "x", "536870912"},
	"float": {"0.1", "-2.5", "1e10", "3", ".5", "1.", "1e-20", "inf", "nan", "x", "", "-0"},
	"in":    {"1000000000", "0", "-1", "x", "9223372036854775807"},
	"at":    {"1", "0", "-5", "8000000000", "9000000000", "x"},
	"atms":  {"1", "0", "8000000000000", "8000000000499", "9000000000500"},
	"db":    {"0", "0", "1", "15", "16", "-1", "x"},
	"when":  {"NX", "XX", "GT", "lt", "ZZ"},
	"glob":  {"*", "user:*", "?", "[a-b]", "[^a]*", "*1", `\a`, "h[12", "[]"},
	"set":   {"NX", "xx", "GET", "KEEPTTL", "EX in", "PX in", "EXAT at", "PXAT atms", "IFEQ value", "PERSIST", "EX"},
	"getex": {"PERSIST", "EX in", "PX in", "EXAT at", "PXAT atms", "NX"},
}

// A word of a template is drawn from the vocabulary if it is there, and is left
// out half the time if it ends in "?".
var templates = strings.Split(`SET key value;SET key value set set? set?;SET key value set;GET key;GET key;GETSET key value;GETDEL key
GETEX key getex? getex?;SETNX key value;SETEX key in value;PSETEX key in value;MSET key value key? value?;MSETNX key value key value
MGET key key key?;APPEND key value;STRLEN key;GETRANGE key int int;SUBSTR key int int;SETRANGE key small value;DELIFEQ key value
INCR key;DECR key;INCRBY key int;DECRBY key int;INCRBYFLOAT key float
DEL key key?;UNLINK key;EXISTS key key?;TOUCH key key?;TYPE key;RENAME key key;RENAMENX key key;COPY key key REPLACE?
COPY key key DB db REPLACE?;MOVE key db;KEYS glob;DBSIZE;SELECT db;SWAPDB db db
EXPIRE key in NX?;PEXPIRE key in XX?;EXPIREAT key at when? when?;PEXPIREAT key atms when?;PERSIST key;TTL key;PTTL key
EXPIRETIME key;PEXPIRETIME key
HSET key field value;HSET key field value field? value?;HMSET key field value;HSETNX key field value;HGET key field
HMGET key field field;HDEL key field field?;HLEN key;HEXISTS key field;HSTRLEN key field;HINCRBY key field int
HINCRBYFLOAT key field float;HKEYS key;HVALS key;HGETALL key;HRANDFIELD key 100;HSCAN key 0 COUNT 1000 MATCH glob NOVALUES?
SCAN 0 COUNT 10000 MATCH glob;MULTI;EXEC;EXEC;EXEC;DISCARD?;WATCH key key?;UNWATCH;PING value?;ECHO value;PUBLISH key value`, "\n")

func expand(random *rand.Rand, template string) (args []string) {
	for _, word := range strings.Fields(template) {
		word, optional := strings.CutSuffix(word, "?")
		choices, isVariable := vocabulary[word]
		switch {
		case optional && random.IntN(2) == 0:
		case word == "set" || word == "getex":
			args = append(args, expand(random, choices[random.IntN(len(choices))])...)
		case isVariable:
			args = append(args, choices[random.IntN(len(choices))])
		default:
			args = append(args, word)
		}
	}
	return args
}

func randomCommand(random *rand.Rand, templates []string) []string {
	args := expand(random, templates[random.IntN(len(templates))])
	switch n := random.IntN(300); {
	case len(args) == 0 || n == 0:
		return []string{"FLUSHDB"}
	case n < 5 && len(args) > 1:
		return args[:len(args)-1]
	}
	return args
}

// alike compares two replies to a command. It allows for the order of keys and
// fields, and for the time between asking one server and the other.
func alike(command string, ours, theirs reply) bool {
	switch command {
	case "TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME":
		a, _ := strconv.ParseInt(ours.text, 10, 64)
		b, _ := strconv.ParseInt(theirs.text, 10, 64)
		slack := map[bool]int64{false: 60, true: 60_000}[command[0] == 'P']
		absolute := strings.HasSuffix(command, "TIME") && b >= 8e9*slack/60
		if a > 0 && b > 0 && !absolute {
			return max(a-b, b-a) <= slack
		}
	case "KEYS", "HKEYS", "HVALS", "HRANDFIELD":
		return ours.kind == theirs.kind && slices.Equal(sorted(ours, 1), sorted(theirs, 1))
	case "HGETALL":
		return ours.kind == theirs.kind && slices.Equal(sorted(ours, 2), sorted(theirs, 2))
	case "SCAN", "HSCAN":
		if len(ours.elements) == 2 && len(theirs.elements) == 2 {
			return ours.elements[0].text == theirs.elements[0].text && alike("KEYS", ours.elements[1], theirs.elements[1])
		}
	}
	return ours.kind == theirs.kind && ours.String() == theirs.String()
}

func sorted(r reply, group int) []string {
	list := []string{r.text}
	for elements := range slices.Chunk(r.elements, group) {
		list = append(list, fmt.Sprint(elements))
	}
	slices.Sort(list)
	return list
}

// twin is one client of each server.
type twin struct {
	ours, theirs *client
	queued       []string
}

func (c *twin) agree(args []string) (ours, theirs reply, ok bool) {
	ours, theirs = c.ours.do(args...), c.theirs.do(args...)
	switch {
	case theirs.String() == "+QUEUED":
		c.queued = append(c.queued, args[0])
		return ours, theirs, ours.String() == "+QUEUED"
	case args[0] == "MULTI" && theirs.kind == '+':
		c.queued = nil
	case args[0] == "EXEC" && len(theirs.elements) > 0:
		ok = len(ours.elements) == len(theirs.elements)
		for i := 0; ok && i < len(c.queued); i++ {
			ok = alike(c.queued[i], ours.elements[i], theirs.elements[i])
		}
		return ours, theirs, ok
	}
	return ours, theirs, alike(args[0], ours, theirs)
}

func TestRandomSequencesGetValkeysReplies(t *testing.T) {
	const seeds, steps = 30, 4000
	valkey := startValkey(t)
	all := strings.Split(strings.Join(templates, ";"), ";")
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, random := start(t, Config{}, realClock), rand.New(rand.NewPCG(seed, 0))
			twins := []*twin{{ours: f.dial(), theirs: dial(t, "unix", valkey)}, {ours: f.dial(), theirs: dial(t, "unix", valkey)}}
			twins[0].theirs.check("FLUSHALL", "+OK")
			twins[1].ours.check("HELLO 3", "%...")
			twins[1].theirs.check("HELLO 3", "%...")
			var history []string
			for range steps {
				who, args := random.IntN(len(twins)), randomCommand(random, all)
				history = append(history, fmt.Sprintf("client %d: %.30q", who, args))
				if ours, theirs, ok := twins[who].agree(args); !ok {
					t.Fatalf("after\n%s\nours:   %.300q\nValkey: %.300q", strings.Join(history[max(0, len(history)-30):], "\n"), ours, theirs)
				}
			}
		})
	}
}
