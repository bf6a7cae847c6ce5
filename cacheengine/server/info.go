package server

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
	"headroom/internal/human"
)

// infoField is a line of INFO.
type infoField struct {
	name  string
	value any
}

type infoSection struct {
	title  string
	fields []infoField
}

func (c *session) info(r *resp.Request) {
	var text []byte
	for _, section := range c.infoSections() {
		if !wantsSection(r, strings.ToLower(section.title)) {
			continue
		}
		if len(text) > 0 {
			text = append(text, "\r\n"...)
		}
		text = fmt.Appendf(text, "# %s\r\n", section.title)
		for _, f := range section.fields {
			text = fmt.Appendf(text, "%s:%v\r\n", f.name, f.value)
		}
	}
	c.w.Text(text)
}

func wantsSection(r *resp.Request, name string) bool {
	for i := 1; i < r.Len(); i++ {
		if arg := r.Arg(i); is(arg, name) || is(arg, "all") || is(arg, "default") || is(arg, "everything") {
			return true
		}
	}
	return r.Len() == 1
}

func (c *session) infoSections() []infoSection {
	s := c.server
	store, clients, uptime := c.tx.Stats(), s.stats(), time.Since(s.started)
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return []infoSection{
		{"Server", []infoField{
			{"redis_version", redisVersion}, {"server_name", "headroom"}, {"redis_mode", "standalone"},
			{"os", "Linux"}, {"arch_bits", strconv.IntSize}, {"multiplexing_api", "epoll"},
			{"process_id", os.Getpid()}, {"run_id", s.runID},
			{"uptime_in_seconds", int64(uptime / time.Second)}, {"uptime_in_days", int64(uptime / human.Day)},
		}},
		{"Clients", []infoField{
			{"connected_clients", clients.Clients}, {"maxclients", clients.MaxClients}, {"blocked_clients", 0},
		}},
		{"Memory", []infoField{
			{"used_memory", store.UsedBytes}, {"used_memory_human", redisSize(store.UsedBytes)},
			{"used_memory_rss", store.ResidentBytes}, {"used_memory_rss_human", redisSize(store.ResidentBytes)},
			{"maxmemory", store.Limit}, {"maxmemory_human", redisSize(store.Limit)},
			{"maxmemory_policy", store.Policy}, {"mem_clients_normal", clients.ClientBytes},
		}},
		{"Persistence", []infoField{{"loading", 0}, {"rdb_bgsave_in_progress", 0}, {"aof_enabled", 0}}},
		{"Stats", []infoField{
			{"total_connections_received", clients.Accepted}, {"total_commands_processed", clients.Commands},
			{"rejected_connections", clients.Rejected}, {"expired_keys", store.Expirations},
			{"evicted_keys", store.Evictions}, {"evicted_clients", clients.Shed},
			{"keyspace_hits", store.Hits}, {"keyspace_misses", store.Misses}, {"pubsub_channels", len(s.channels)},
		}},
		{"Replication", []infoField{{"role", "master"}, {"connected_slaves", 0}}},
		{"CPU", []infoField{{"used_cpu_sys", seconds(usage.Stime)}, {"used_cpu_user", seconds(usage.Utime)}}},
		{"Cluster", []infoField{{"cluster_enabled", 0}}},
		{"Keyspace", c.databaseFields()},
	}
}

func (c *session) databaseFields() (fields []infoField) {
	for db := range keyspace.Databases {
		if keys, expiring := c.tx.Len(db); keys > 0 {
			fields = append(fields, infoField{fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", keys, expiring)})
		}
	}
	return fields
}

func redisSize(n int64) string { return fmt.Sprintf("%.2fM", float64(n)/human.MiB) }

func seconds(t syscall.Timeval) string { return fmt.Sprintf("%d.%06d", t.Sec, t.Usec) }

func (c *session) configGet(r *resp.Request) {
	store := c.tx.Stats()
	var matched []string
	for _, f := range []infoField{
		{"maxmemory", store.Limit}, {"maxmemory-policy", store.Policy}, {"maxclients", c.server.stats().MaxClients},
		{"databases", keyspace.Databases}, {"timeout", 0}, {"save", ""}, {"appendonly", "no"},
		{"cluster-enabled", "no"}, {"notify-keyspace-events", ""},
	} {
		for i := 2; i < r.Len(); i++ {
			if pattern := r.Arg(i); len(pattern) <= maxQuoted && matchGlob(bytes.ToLower(pattern), []byte(f.name)) {
				matched = append(matched, f.name, fmt.Sprint(f.value))
				break
			}
		}
	}
	c.w.Map(len(matched) / 2)
	c.bulks(matched...)
}

// configSet changes nothing. It accepts the hints on how Redis should encode
// small values, which alter no reply, and refuses the rest.
func (c *session) configSet(r *resp.Request) {
	if r.Len()%2 != 0 {
		c.w.Error(errSyntax)
		return
	}
	for i := 2; i < r.Len(); i += 2 {
		name := strings.ToLower(quoted(r.Arg(i)))
		if !strings.Contains(name, "-max-listpack-") && !strings.Contains(name, "-max-ziplist-") {
			c.server.warnings.refused("CONFIG SET", reconfiguring)
			c.w.Error("ERR CONFIG SET failed (possibly related to argument '" + name + "') - can't set immutable config")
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
	c.bulks(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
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
