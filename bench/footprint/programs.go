package main

import (
	"encoding/pem"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/scratch"
	"headroom/internal/pgtest"
)

func (s *site) startPostgres() (dsn func(user string) string) {
	server := pgtest.Start(s, "shared_buffers = 128MB")
	server.Table("postgres", "warm", 12000, "")
	server.Touch("postgres", "warm", 0, 11999, 1, 1)
	if out, err := exec.Command("headroom", "pg", "setup", "--apply", "--dsn", server.DSN("postgres")).CombinedOutput(); err != nil {
		log.Panicf("%v: %s", err, out)
	}
	return server.DSN
}

// startIdleHeadroom has every default but the place of its files.
func (s *site) startIdleHeadroom() *program {
	return s.start("headroom, with no configuration", "", nil, "headroom", "run", "--config", s.Write("idle.toml", `state_dir = "idle"`))
}

func (s *site) startFullHeadroom(dsn func(string) string) *program {
	var pings atomic.Int32
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pings.Add(1) }))
	s.Cleanup(receiver.Close)
	// The system's roots are trusted too, since loading them is part of the cost.
	roots := append(measure.Must(os.ReadFile("/etc/ssl/certs/ca-certificates.crt")),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw})...)
	address := scratch.FreeAddress()
	config := s.Write("full.toml", fmt.Sprintf(`state_dir = "full"
heartbeat.url = %q
heartbeat.schedule = "@every 4m"
postgres.dsn = %q
postgres.snapshot_schedule = "@every 4m"
cache.max_memory = "32MiB"
metrics.listen = %q
`, receiver.URL, dsn("headroom"), address))
	p := s.start("headroom, with everything on", address, []string{"SSL_CERT_FILE=" + s.Write("roots.pem", string(roots))},
		"headroom", "run", "--config", config)
	s.prove("headroom pinged", func() bool { return pings.Load() > 0 })
	s.prove("headroom read PostgreSQL", func() bool {
		return exec.Command("headroom", "pg", "status", "--config", config).Run() == nil
	})
	return p
}

func (s *site) startValkey() *program {
	return s.start("valkey", "", nil, "valkey-server", "--port", "0", "--unixsocket", "valkey.sock", "--save", "", "--maxmemory", "32mb")
}

func (s *site) startNodeExporter() *program {
	address := scratch.FreeAddress()
	return s.start("node exporter", address, nil, "prometheus-node-exporter", "--web.listen-address", address)
}

func (s *site) startPostgresExporter(dsn func(string) string) *program {
	address := scratch.FreeAddress()
	p := s.start("PostgreSQL exporter", address, []string{"DATA_SOURCE_NAME=" + dsn("postgres") + " sslmode=disable"},
		"prometheus-postgres-exporter", "--web.listen-address", address)
	s.prove("the exporter read PostgreSQL", func() bool { return strings.Contains(p.scrape(), "\npg_up 1") })
	return p
}

// startMonit gives it the nearest equal of the host checks, at the same interval.
func (s *site) startMonit() *program {
	return s.start("monit", "", nil, "monit", "-I", "-c", s.Write("monitrc", fmt.Sprintf(`set daemon 5
set pidfile %[1]s/monit.pid
set idfile %[1]s/monit.id
set statefile %[1]s/monit.state
check system host
  if memory usage > 90%% then alert
check filesystem root with path /
  if space usage > 90%% then alert
`, s.Dir)))
}
