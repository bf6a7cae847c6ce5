package server

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
	"headroom/internal/human"
)

var infoSections = [...]struct {
	name, title string
	write       func(*session, text) text
}{
	{"server", "Server", (*session).serverInfo},
	{"clients", "Clients", (*session).clientsInfo},
	{"memory", "Memory", (*session).memoryInfo},
	{"persistence", "Persistence", func(_ *session, t text) text {
		return t.count("loading", 0).count("rdb_bgsave_in_progress", 0).count("aof_enabled", 0)
	}},
	{"stats", "Stats", (*session).statsInfo},
	{"replication", "Replication", func(_ *session, t text) text { return t.field("role", "master").count("connected_slaves", 0) }},
	{"cpu", "CPU", (*session).cpuInfo},
	{"cluster", "Cluster", func(_ *session, t text) text { return t.count("cluster_enabled", 0) }},
	{"keyspace", "Keyspace", (*session).keyspaceInfo},
}

const crlf = "\r\n"

func (c *session) info(r *resp.Request) {
	t := c.compose()
	for _, section := range infoSections {
		if !wantsSection(r, section.name) {
			continue
		}
		if len(t) > 0 {
			t = t.add(crlf)
		}
		t = section.write(c, t.add("# ", section.title, crlf))
	}
	c.w.Text(t)
}

func wantsSection(r *resp.Request, name string) bool {
	for i := 1; i < r.Len(); i++ {
		if arg := r.Arg(i); is(arg, name) || is(arg, "all") || is(arg, "default") || is(arg, "everything") {
			return true
		}
	}
	return r.Len() == 1
}

// These add lines of INFO.

func (t text) field(name, value string) text { return t.add(name, ":", value, crlf) }

func (t text) count(name string, n int64) text { return t.add(name, ":").number(n).add(crlf) }

func (t text) size(name string, n int64) text {
	return t.count(name, n).add(name, "_human:").decimal(float64(n)/human.MiB, 2).add("M", crlf)
}

func (t text) seconds(name string, v syscall.Timeval) text {
	return t.add(name, ":").decimal(time.Duration(v.Nano()).Seconds(), 6).add(crlf)
}

func (c *session) serverInfo(t text) text {
	uptime := time.Since(c.server.started)
	return t.field("redis_version", redisVersion).field("server_name", "headroom").field("redis_mode", "standalone").
		field("os", "Linux").count("arch_bits", strconv.IntSize).field("multiplexing_api", "epoll").
		count("process_id", int64(os.Getpid())).field("run_id", c.server.runID).
		count("uptime_in_seconds", int64(uptime/time.Second)).count("uptime_in_days", int64(uptime/human.Day))
}

func (c *session) clientsInfo(t text) text {
	s := c.server.stats()
	return t.count("connected_clients", int64(s.Clients)).count("maxclients", int64(s.MaxClients)).count("blocked_clients", 0)
}

func (c *session) memoryInfo(t text) text {
	store := c.tx.Stats()
	return t.size("used_memory", store.UsedBytes).size("used_memory_rss", store.ResidentBytes).size("maxmemory", store.Limit).
		field("maxmemory_policy", store.Policy.String()).count("mem_clients_normal", int64(c.server.stats().ClientBytes))
}

func (c *session) statsInfo(t text) text {
	store, s := c.tx.Stats(), c.server.stats()
	return t.count("total_connections_received", int64(s.Accepted)).count("total_commands_processed", int64(s.Commands)).
		count("rejected_connections", int64(s.Rejected)).count("expired_keys", int64(store.Expirations)).
		count("evicted_keys", int64(store.Evictions)).count("evicted_clients", int64(s.Shed)).
		count("keyspace_hits", int64(store.Hits)).count("keyspace_misses", int64(store.Misses)).
		count("pubsub_channels", int64(c.server.interests.channels))
}

func (c *session) cpuInfo(t text) text {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return t.seconds("used_cpu_sys", usage.Stime).seconds("used_cpu_user", usage.Utime)
}

func (c *session) keyspaceInfo(t text) text {
	for db := range keyspace.Databases {
		if keys, expiring := c.tx.Len(db); keys > 0 {
			t = t.add("db").number(int64(db)).add(":keys=").number(int64(keys)).add(",expires=").number(int64(expiring)).add(",avg_ttl=0", crlf)
		}
	}
	return t
}

func (c *session) configGet(r *resp.Request) {
	store, mark, matched := c.tx.Stats(), c.w.Len(), 0
	setting := func(name string, value text) {
		for i := 2; i < r.Len(); i++ {
			if pattern := text(c.server.scratch[:0]).quote(r.Arg(i)).lower(); len(pattern) == len(r.Arg(i)) && matchGlob(pattern, []byte(name)) {
				c.w.BulkString(name)
				c.w.Bulk(value)
				matched++
				return
			}
		}
	}
	setting("maxmemory", c.compose().number(store.Limit))
	setting("maxmemory-policy", c.compose(store.Policy.String()))
	setting("maxclients", c.compose().number(int64(c.server.stats().MaxClients)))
	setting("databases", c.compose().number(keyspace.Databases))
	setting("timeout", c.compose("0"))
	setting("save", nil)
	setting("appendonly", c.compose("no"))
	setting("cluster-enabled", c.compose("no"))
	setting("notify-keyspace-events", nil)
	c.w.MapAt(mark, matched)
}

// configSet changes nothing. It accepts the hints on how Redis should encode
// small values, which alter no reply, and refuses the rest.
func (c *session) configSet(r *resp.Request) {
	if r.Len()%2 != 0 {
		c.w.Error(errSyntax)
		return
	}
	for i := 2; i < r.Len(); i += 2 {
		name := text(c.server.scratch[:0]).quote(r.Arg(i)).lower()
		if !bytes.Contains(name, []byte("-max-listpack-")) && !bytes.Contains(name, []byte("-max-ziplist-")) {
			c.server.warnings.refused("CONFIG SET", reconfiguring)
			c.failWith(c.compose("ERR CONFIG SET failed (possibly related to argument '").quote(name).add("') - can't set immutable config"))
			return
		}
	}
	c.w.OK()
}

func (c *session) configResetStat(*resp.Request) {
	c.tx.ResetStats()
	c.w.OK()
}

// functionFlush succeeds because there are never any functions. Test harnesses
// send it along with FLUSHALL.
func (c *session) functionFlush(r *resp.Request) {
	if c.flushMode(r, 2) {
		c.w.OK()
	}
}

func (c *session) time(*resp.Request) {
	now := time.UnixMilli(c.tx.Now())
	c.w.Array(2)
	c.w.Bulk(c.compose().number(now.Unix()))
	c.w.Bulk(c.compose().number(int64(now.Nanosecond() / 1000)))
}

func (c *session) role(*resp.Request) {
	c.w.Array(3)
	c.bulks("master")
	c.w.Int(0)
	c.w.Array(0)
}

// noCluster gives the error by which clients recognise a standalone server.
func (c *session) noCluster(*resp.Request) {
	c.w.Error("ERR This instance has cluster support disabled")
}
