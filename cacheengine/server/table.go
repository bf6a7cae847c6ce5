package server

import (
	"strings"

	"headroom/cacheengine/internal/resp"
)

// command is a row of the table, which drives dispatch, arity checks and the
// replies to COMMAND.
type command struct {
	name  string // in lower case; "client|id" for a subcommand
	arity int    // arguments, the name included; -n means at least n
	flags flags
	keys  keySpec

	// run writes exactly one reply. It calls session.changed for each key
	// that it alters, and see session.serveOne if the reply may be long.
	run func(*session, *resp.Request)
}

type flags uint16

const (
	reads           flags = 1 << iota // the keyspace, and only reads it
	writes                            // the keyspace
	supersedes                        // its keys' values, so they are deleted if it is too large to run
	returnsValue                      // of its keys, so EXEC makes room for them
	beforeAuth                        // allowed without the password
	whileSubscribed                   // allowed to a RESP2 subscriber
	unqueued                          // runs at once inside MULTI
	notInMulti                        // refused inside MULTI
	hasSubcommands                    // set by newCommandTable

	stores  = writes | supersedes
	fetches = reads | returnsValue
)

// keySpec says which arguments are keys. A last of -1 is the final argument.
type keySpec struct{ first, last, step int }

var (
	noKeys   = keySpec{}
	oneKey   = keySpec{1, 1, 1}
	twoKeys  = keySpec{1, 2, 1}
	allKeys  = keySpec{1, -1, 1}
	keyPairs = keySpec{1, -1, 2}
)

func (k keySpec) has(index int) bool {
	return k.step > 0 && index >= k.first && (k.last < 0 || index <= k.last) && (index-k.first)%k.step == 0
}

func (cmd *command) accepts(args int) bool {
	return args == cmd.arity || cmd.arity < 0 && args >= -cmd.arity
}

// commands returns the table. A row with no function only holds subcommands.
func commands() []command {
	return []command{
		{"auth", -2, beforeAuth, noKeys, (*session).auth},
		{"hello", -1, beforeAuth, noKeys, (*session).hello},
		{"quit", -1, beforeAuth | whileSubscribed | unqueued, noKeys, (*session).quit},
		{"reset", 1, beforeAuth | whileSubscribed | unqueued, noKeys, (*session).resetCommand},
		{"ping", -1, whileSubscribed, noKeys, (*session).ping},
		{"echo", 2, 0, noKeys, (*session).echo},
		{"select", 2, 0, noKeys, (*session).selectDB},
		{"client", -2, 0, noKeys, nil},
		{"client|id", 2, 0, noKeys, (*session).clientID},
		{"client|info", 2, 0, noKeys, (*session).clientInfo},
		{"client|getname", 2, 0, noKeys, (*session).clientGetName},
		{"client|setname", 3, 0, noKeys, (*session).clientSetName},
		{"client|setinfo", 4, 0, noKeys, (*session).clientSetInfo},

		{"info", -1, 0, noKeys, (*session).info},
		{"time", 1, 0, noKeys, (*session).time},
		{"role", 1, 0, noKeys, (*session).role},
		{"cluster", -2, 0, noKeys, (*session).noCluster},
		{"config", -2, 0, noKeys, nil},
		{"config|get", -3, 0, noKeys, (*session).configGet},
		{"config|set", -4, 0, noKeys, (*session).configSet},
		{"config|resetstat", 2, 0, noKeys, (*session).configResetStat},
		{"command", -1, 0, noKeys, (*session).commandInfo},
		{"command|info", -2, 0, noKeys, (*session).commandInfo},
		{"command|count", 2, 0, noKeys, (*session).commandCount},
		{"command|list", 2, 0, noKeys, (*session).commandList},
		{"command|docs", -2, 0, noKeys, (*session).commandDocs},
		{"command|getkeys", -3, 0, noKeys, (*session).commandGetKeys},
		{"memory", -2, 0, noKeys, nil},
		{"memory|usage", -3, reads, keySpec{2, 2, 1}, (*session).memoryUsage},
		{"function", -2, 0, noKeys, nil},
		{"function|flush", -2, 0, noKeys, (*session).functionFlush},

		{"get", 2, fetches, oneKey, (*session).get},
		{"mget", -2, fetches, allKeys, (*session).mget},
		{"getdel", 2, stores | returnsValue, oneKey, (*session).getDel},
		{"getex", -2, writes | returnsValue, oneKey, (*session).getEx},
		{"getset", 3, stores | returnsValue, oneKey, (*session).getSet},
		{"getrange", 4, reads, oneKey, (*session).getRange},
		{"substr", 4, reads, oneKey, (*session).getRange},
		{"strlen", 2, reads, oneKey, (*session).strlen},
		{"set", -3, stores, oneKey, (*session).set},
		{"setnx", 3, writes, oneKey, (*session).msetNX},
		{"setex", 4, stores, oneKey, setFor(inSeconds)},
		{"psetex", 4, stores, oneKey, setFor(inMillis)},
		{"mset", -3, stores, keyPairs, (*session).mset},
		{"msetnx", -3, writes, keyPairs, (*session).msetNX},
		{"append", 3, stores, oneKey, (*session).append},
		{"setrange", 4, stores, oneKey, (*session).setRange},
		{"delifeq", 3, writes, oneKey, (*session).delIfEq},
		{"incr", 2, writes, oneKey, (*session).incr},
		{"decr", 2, writes, oneKey, (*session).decr},
		{"incrby", 3, writes, oneKey, (*session).incrBy},
		{"decrby", 3, writes, oneKey, (*session).decrBy},
		{"incrbyfloat", 3, writes, oneKey, (*session).incrByFloat},

		{"del", -2, stores, allKeys, (*session).del},
		{"unlink", -2, stores, allKeys, (*session).del},
		{"exists", -2, reads, allKeys, (*session).existsCommand},
		{"touch", -2, reads, allKeys, (*session).touch},
		{"type", 2, reads, oneKey, (*session).typeOf},
		{"rename", 3, writes, twoKeys, (*session).rename},
		{"renamenx", 3, writes, twoKeys, (*session).renameNX},
		{"copy", -3, writes, twoKeys, (*session).copy},
		{"move", 3, writes, oneKey, (*session).move},
		{"keys", 2, reads, noKeys, (*session).keys},
		{"scan", -2, reads, noKeys, (*session).scan},
		{"randomkey", 1, reads, noKeys, (*session).randomKey},
		{"dbsize", 1, reads, noKeys, (*session).dbSize},
		{"flushdb", -1, writes, noKeys, (*session).flushDB},
		{"flushall", -1, writes, noKeys, (*session).flushAll},
		{"swapdb", 3, writes, noKeys, (*session).swapDB},

		{"expire", -3, writes, oneKey, expire(inSeconds)},
		{"pexpire", -3, writes, oneKey, expire(inMillis)},
		{"expireat", -3, writes, oneKey, expire(atSeconds)},
		{"pexpireat", -3, writes, oneKey, expire(atMillis)},
		{"ttl", 2, reads, oneKey, reportDeadline(inSeconds)},
		{"pttl", 2, reads, oneKey, reportDeadline(inMillis)},
		{"expiretime", 2, reads, oneKey, reportDeadline(atSeconds)},
		{"pexpiretime", 2, reads, oneKey, reportDeadline(atMillis)},
		{"persist", 2, writes, oneKey, (*session).persist},

		{"hset", -4, stores, oneKey, (*session).hset},
		{"hmset", -4, stores, oneKey, (*session).hmset},
		{"hsetnx", 4, writes, oneKey, (*session).hsetNX},
		{"hget", 3, reads, oneKey, (*session).hget},
		{"hmget", -3, reads, oneKey, (*session).hmget},
		{"hdel", -3, stores, oneKey, (*session).hdel},
		{"hlen", 2, reads, oneKey, (*session).hlen},
		{"hexists", 3, reads, oneKey, (*session).hexists},
		{"hstrlen", 3, reads, oneKey, (*session).hstrlen},
		{"hincrby", 4, writes, oneKey, (*session).hincrBy},
		{"hincrbyfloat", 4, writes, oneKey, (*session).hincrByFloat},
		{"hkeys", 2, reads, oneKey, listHash(withFields)},
		{"hvals", 2, reads, oneKey, listHash(withValues)},
		{"hgetall", 2, reads, oneKey, listHash(withFields | withValues)},
		{"hscan", -3, reads, oneKey, (*session).hscan},
		{"hrandfield", -2, reads, oneKey, (*session).hrandField},

		{"lease.get", 3, writes | returnsValue, oneKey, (*session).leaseGet},
		{"lease.set", -5, stores, oneKey, (*session).leaseSet},
		{"tag.del", -2, writes, noKeys, (*session).tagDel},

		{"multi", 1, notInMulti, noKeys, (*session).beginMulti},
		{"exec", 1, unqueued, noKeys, (*session).exec},
		{"discard", 1, unqueued, noKeys, (*session).discard},
		{"watch", -2, notInMulti, allKeys, (*session).watch},
		{"unwatch", 1, 0, noKeys, (*session).unwatch},

		{"subscribe", -2, whileSubscribed | notInMulti, noKeys, (*session).subscribe},
		{"unsubscribe", -1, whileSubscribed | notInMulti, noKeys, (*session).unsubscribe},
		{"publish", 3, 0, noKeys, (*session).publish},
	}
}

// commandTable finds rows by name, whatever its case, without allocating.
type commandTable struct {
	top   []*command
	subs  map[*command][]*command
	slots [512]*command // open addressing, mostly empty
}

const subSeparator = "|"

func newCommandTable(rows []command) *commandTable {
	t := &commandTable{subs: map[*command][]*command{}}
	for i := range rows {
		cmd := &rows[i]
		if parent, _, isSub := strings.Cut(cmd.name, subSeparator); isSub {
			p := t.find([]byte(parent))
			p.flags |= hasSubcommands
			t.subs[p] = append(t.subs[p], cmd)
			continue
		}
		t.top = append(t.top, cmd)
		*t.slot([]byte(cmd.name)) = cmd
	}
	return t
}

// slot returns where name is, or would be put.
func (t *commandTable) slot(name []byte) **command {
	const lowerCase = 0x20
	h := uint(len(name))
	for _, c := range name[:min(len(name), 8)] {
		h = h*31 + uint(c|lowerCase)
	}
	for ; ; h++ {
		if slot := &t.slots[h%uint(len(t.slots))]; *slot == nil || is(name, (*slot).name) {
			return slot
		}
	}
}

func (t *commandTable) find(name []byte) *command { return *t.slot(name) }

// resolve returns the row for a request, or nil if there is none.
func (t *commandTable) resolve(r *resp.Request) *command {
	cmd := t.find(r.Arg(0))
	if cmd == nil || cmd.flags&hasSubcommands == 0 || r.Len() == 1 {
		return cmd
	}
	return t.findSub(cmd, r.Arg(1))
}

func (t *commandTable) findSub(parent *command, name []byte) *command {
	for _, sub := range t.subs[parent] {
		if is(name, sub.name[len(parent.name)+len(subSeparator):]) {
			return sub
		}
	}
	return nil
}
