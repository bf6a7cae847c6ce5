package advice

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"headroom/internal/human"
	"headroom/pgcache"
)

// PostgreSQL's own guidance on shared_buffers.
const (
	defaultPool = 128 * human.MiB
	// From largeHost up, a quarter of memory is the place to start. More than
	// mostShare is unlikely to help, since the server also relies on the page cache.
	largeHost  = human.GiB
	usualShare = 0.25
	mostShare  = 0.40
	guidance   = "PostgreSQL's guidance is 128 MB by default, 25% of memory from 1 GB up, and rarely above 40%"
)

const (
	// pressedShare of the busy time is more than a nightly report accounts for.
	pressedShare = 0.10
	// A pool is oversized only if it has had a whole day's work, and hardly turned over.
	idleUptime, idleWatched = human.Day, 12 * time.Hour
	idleTurnover            = 0.1
	leastPool               = 32 * human.MiB
	poolStep                = 8 * human.MiB
)

func (a *adviser) pool(s pgcache.State) Finding {
	f := Finding{Subject: PoolSubject, Action: Wait}
	if s.Error != "" || s.Reading.Buffers == 0 {
		f.Advice, f.Evidence = "too little evidence: the server cannot be read", cmp.Or(s.Error, "it has yet to answer")
		return f
	}
	size, reused := s.Reading.Bytes(), s.Usage.Counts.AtLeast(2)*s.Reading.BlockSize
	usual, most := int64(usualShare*float64(a.total)), int64(mostShare*float64(a.total))
	if a.total < largeHost {
		usual = min(defaultPool, most)
	}
	share := human.Percent(float64(size)/float64(a.total)) + " of memory"
	if s.Reading.Remote { // its own host's memory is unknown, so no share of that sets a bound
		share, most = "on another host", math.MaxInt64
	}
	f.Evidence = fmt.Sprintf("%s is %s and %s full, with %s in repeated use; in %s of work it turned over %.1f times a minute at most, and too fast for %s. %s",
		human.Bytes(size), share, human.Percent(s.Fill()), human.Bytes(reused), span(a.Day.Busy), a.Day.Turnover, span(a.Day.Pressed), guidance)
	pressed := a.Day.Busy >= leastWatched && a.Day.Pressed.Seconds() >= pressedShare*a.Day.Busy.Seconds()
	enough := max(2*reused, leastPool) + poolStep - 1
	switch {
	case size > most && pressed:
		return f.resizePool("over 40% of memory and still too small, while it crowds out the page cache; read less, or add memory", most)
	case size > most:
		return f.resizePool("over 40% of memory, which crowds out the page cache", min(max(usual, enough), most))
	case pressed && s.Reading.Remote:
		f.Action, f.Advice = Change, `too small for its working set; run "headroom advise" on the server's own host to see what is spare there`
		return f
	case pressed:
		return a.growPool(f, size, min(max(2*size, usual), most))
	case s.Reading.Uptime >= idleUptime && a.Day.Watched >= idleWatched && a.Day.Turnover < idleTurnover && worthwhile(enough, size):
		return f.resizePool("largely idle", enough)
	case a.Day.Busy < leastWatched:
		f.Advice = "too little evidence: it takes " + span(leastWatched) + " of work, once the server has warmed up"
		return f
	}
	f.Action, f.Advice = Keep, "keep "+human.Bytes(size)+": its working set fits"
	return f
}

func (a *adviser) growPool(f Finding, size, wanted int64) Finding {
	const remedy = `; "headroom pg status" shows what churns: read less of it, or add memory`
	target := min(wanted, size+a.spare) / poolStep * poolStep
	switch f.Action = Change; {
	case !worthwhile(size, wanted):
		f.Advice = "too small for its working set, but near 40% of memory already" + remedy
	case !worthwhile(size, target):
		f.Advice = "too small for its working set, but too little memory is spare" + remedy
	default:
		a.spare -= target - size
		return f.resizePool("too small for its working set", target)
	}
	return f
}

func (f Finding) resizePool(why string, target int64) Finding {
	target = max(target/poolStep, 1) * poolStep
	f.Action, f.Advice = Change, "make it "+human.Bytes(target)+": it is "+why
	f.Setting = fmt.Sprintf("ALTER SYSTEM SET shared_buffers = '%dMB';", target/human.MiB)
	f.Where = "in psql as a superuser; then restart PostgreSQL"
	return f
}
