package server

import (
	"slices"
	"strings"

	"headroom/cacheengine/internal/resp"
)

// cause is a likely reason for a client to send commands that are not here.
type cause int

const (
	queueing cause = iota
	scripting
	tagging
	reconfiguring
	otherFeature
	causes
)

// advice completes "Likely cause: ".
var advice = [causes]string{
	queueing:      "a job queue, such as Sidekiq, Celery, BullMQ or Forgejo's; keep queues in a store that never evicts",
	scripting:     "a Lua script, as in locks, rate limiters and Laravel's or Nextcloud's cache; that feature needs Redis or another backend",
	tagging:       "cache tags, a rate limiter or a queue, built on sets; turn that feature off or give it another backend",
	reconfiguring: "an application that tunes Redis or wants keyspace events; clients cannot change this cache's settings",
	otherFeature:  "an application that needs more of Redis than a cache; docs/cache.md lists the commands",
}

// absent lists Redis's commands that are not here. Only these are ever named
// in a warning: any other word could be a password sent by mistake.
var absent = [causes]string{
	queueing: `BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN LINDEX LINSERT LLEN LMOVE LMPOP LPOP LPOS
		LPUSH LPUSHX LRANGE LREM LSET LTRIM RPOP RPOPLPUSH RPUSH RPUSHX XACK XADD XAUTOCLAIM XCLAIM XDEL XGROUP XINFO XLEN
		XPENDING XRANGE XREAD XREADGROUP XREVRANGE XTRIM`,
	scripting: `EVAL EVALSHA EVALSHA_RO EVAL_RO FCALL FCALL_RO FUNCTION SCRIPT`,
	tagging: `SADD SCARD SDIFF SDIFFSTORE SINTER SINTERCARD SINTERSTORE SISMEMBER SMEMBERS SMISMEMBER SMOVE SPOP
		SRANDMEMBER SREM SSCAN SUNION SUNIONSTORE ZADD ZCARD ZCOUNT ZINCRBY ZINTERSTORE ZMSCORE ZPOPMAX ZPOPMIN ZRANGE
		ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREM ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE ZREVRANGEBYSCORE ZREVRANK ZSCAN
		ZSCORE ZUNIONSTORE`,
	otherFeature: `ACL BGREWRITEAOF BGSAVE BITCOUNT BITFIELD BITOP BITPOS DEBUG DUMP GEOADD GEOSEARCH GETBIT HEXPIRE
		HEXPIREAT HGETDEL HGETEX HPERSIST HPEXPIRE HPEXPIREAT HPTTL HSETEX HTTL LASTSAVE LCS MIGRATE MONITOR OBJECT PFADD
		PFCOUNT PFMERGE PSUBSCRIBE PSYNC PUBSUB PUNSUBSCRIBE REPLICAOF RESTORE SAVE SETBIT SHUTDOWN SLAVEOF SORT SPUBLISH
		SSUBSCRIBE SYNC WAIT`,
}

// probes are what clients and dashboards try, and do without.
var probes = []string{"CLIENT", "COMMAND", "CONFIG", "LATENCY", "MEMORY", "MODULE", "READONLY", "SENTINEL", "SLOWLOG"}

// unnamed stands in a warning for any command that Redis does not have either.
const unnamed = "an unknown command"

// classify takes a command's name in upper case.
func classify(name []byte) (string, cause) {
	for why, names := range absent {
		for known := range strings.FieldsSeq(names) {
			if known == string(name) {
				return known, cause(why)
			}
		}
	}
	return unnamed, otherFeature
}

// refuseUnknown answers in Redis's words, by which clients choose a fallback.
func (c *session) refuseUnknown(r *resp.Request) {
	upper := text(c.server.scratch[:0]).quote(r.Arg(0)).upper()
	if c.authenticated && !slices.ContainsFunc(probes, func(probe string) bool { return probe == string(upper) }) {
		c.server.warnings.refused(classify(upper))
	}
	if c.server.commands.find(r.Arg(0)) != nil {
		c.reject(nil, c.compose("ERR unknown subcommand '").quote(r.Arg(1)).add("'. Try ").quote(upper).add(" HELP."))
		return
	}
	message := c.compose("ERR unknown command '").quote(r.Arg(0)).add("', with args beginning with: ")
	for i, end := 1, len(message)+maxQuoted; i < r.Len() && len(message) < end; i++ {
		arg := r.Arg(i)
		message = message.add("'").quote(arg[:min(len(arg), end-len(message))]).add("' ")
	}
	c.reject(nil, message)
}
