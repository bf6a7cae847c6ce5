package agent

import (
	"context"
	"maps"
	"time"

	"headroom/internal/config"
	"headroom/internal/exporter"
	"headroom/internal/health"
	"headroom/internal/history"
)

// MetricsCheck warns while /metrics cannot be served.
const MetricsCheck = "metrics"

const listenRetry = 5 * time.Second

// metrics keeps the exporter listening where the configuration says.
type metrics struct {
	a       *Agent
	address string
	server  *exporter.Server
	fault   error
	tried   time.Time
	events  map[history.Kind]uint64
}

func startMetrics(_ context.Context, a *Agent) (feature, error) {
	m := &metrics{a: a, events: map[history.Kind]uint64{}}
	m.configure(a.config)
	return feature{judge: m.judge, event: func(e Event) { m.events[e.Kind]++ }, reload: m.configure, stop: m.close}, nil
}

func (m *metrics) configure(c *config.Config) {
	if c.MetricsAddress == m.address {
		return
	}
	m.close()
	if m.address = c.MetricsAddress; m.address != "" {
		m.listen()
	}
}

func (m *metrics) listen() {
	m.tried = time.Now()
	if m.server, m.fault = exporter.Listen(m.address, m.gather); m.fault == nil {
		m.a.log.printf("serving http://%s/metrics", m.server.Addr())
	}
}

func (m *metrics) close() {
	if m.server != nil {
		m.server.Close()
	}
	m.server, m.fault = nil, nil
}

// judge only warns: a port that is taken is no reason to stop watching the host.
func (m *metrics) judge(t *Tick) {
	if m.fault != nil && t.At.Sub(m.tried) >= listenRetry {
		m.listen()
	}
	if m.fault != nil {
		t.Verdict.Add(health.Check{Name: MetricsCheck, State: health.Warning, Sustain: t.Config.Sustain,
			Message: "cannot be served: " + m.fault.Error() + "; change metrics.listen, or stop what has the port"})
	}
}

// gather runs beside the loop.
func (m *metrics) gather(ctx context.Context, page *exporter.Page) error {
	s := scrape{Page: page, a: m.a}
	if err := m.a.do(ctx, func() { s.status, s.tick, s.events = m.a.status(), m.a.tick, maps.Clone(m.events) }); err != nil {
		return err
	}
	m.a.addFigures(&s.status)
	s.write()
	return nil
}
