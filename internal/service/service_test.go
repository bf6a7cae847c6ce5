package service

import (
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"headroom/internal/health"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Only a service that is meant to hang is given less time than this.
const patience = time.Minute

// firstCheck returns a service's first answer, and its watcher.
func firstCheck(t *testing.T, c Config) (health.Check, *Watcher) {
	t.Helper()
	if c.Interval = time.Hour; c.Timeout == 0 {
		c.Timeout = patience
	}
	w := new(Watcher)
	t.Cleanup(func() { w.bus.hangUp(w.bus.conn) })
	w.Follow(t.Context(), []Config{c}, func() {})
	w.Await()
	return checkAt(w, time.Now()), w
}

func checkAt(w *Watcher, now time.Time) health.Check {
	var v health.Verdict
	w.Judge(&v, now, false)
	return v.Checks[0]
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/health?key=SECRET"
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestWhatAURLsAnswerMeans(t *testing.T) {
	const brief = 50 * time.Millisecond
	for name, c := range map[string]struct {
		Config
		handler http.HandlerFunc
		state   health.State
		says    string
	}{
		"up":             {Config{}, answering(200), health.OK, "200 OK"},
		"a bad gateway":  {Config{}, answering(502), health.Unhealthy, "502"},
		"not found":      {Config{}, answering(404), health.Unhealthy, "404"},
		"expected":       {Config{Status: 401}, answering(401), health.OK, "401"},
		"unexpected":     {Config{Status: 401}, answering(200), health.Unhealthy, "not 401"},
		"only a warning": {Config{Policy: health.Policy{WarnOnly: true}}, answering(500), health.Warning, "500"},
		"hung":           {Config{Timeout: brief}, hang, health.Unhealthy, "does not answer within 50ms"},
		"a hung body": {Config{Timeout: brief}, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			hang(w, r)
		}, health.Unhealthy, "does not answer"},
		"an endless body": {Config{}, func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 1024))
			}
		}, health.OK, "200"},
		"a redirect, which is not followed": {Config{}, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.URL.Path+"/again", http.StatusFound)
		}, health.OK, "302"},
		"an echo": {Config{}, func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			_, _ = conn.Write([]byte(r.RequestURI + "\x1b\r\n\r\n"))
			conn.Close()
		}, health.Unhealthy, "malformed"},
		"a virtual host": {Config{Host: "git.example"}, func(w http.ResponseWriter, r *http.Request) {
			if r.Host != "git.example" {
				w.WriteHeader(http.StatusNotFound)
			}
		}, health.OK, "200"},
	} {
		t.Run(name, func(t *testing.T) {
			c.URL = serve(t, c.handler)
			if got, _ := firstCheck(t, c.Config); got.State != c.state || !strings.Contains(got.Message, c.says) || strings.Contains(got.Message, "SECRET") {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestAnUntrustedCertificateIsDown(t *testing.T) {
	server := httptest.NewTLSServer(answering(200))
	defer server.Close()
	if got, _ := firstCheck(t, Config{URL: server.URL}); got.State != health.Unhealthy || !strings.Contains(got.Message, "not trusted") {
		t.Errorf("%+v", got)
	}
}

func TestAServiceHasTimeToComeUpAfterABoot(t *testing.T) {
	const sustain = 30 * time.Second
	_, w := firstCheck(t, Config{URL: serve(t, answering(502)), Policy: health.Policy{Sustain: sustain}})
	for _, step := range []struct {
		state           health.State
		uptime, sustain time.Duration
	}{
		{state: health.Unhealthy, uptime: time.Minute, sustain: sustain + bootAllowance},
		{state: health.Unhealthy, uptime: bootAllowance, sustain: sustain},
		{state: health.OK, uptime: time.Minute, sustain: sustain},
		{state: health.Unhealthy, uptime: time.Minute, sustain: sustain},
	} {
		w.Uptime = step.uptime
		w.watches[0].answer.Store(&answer{health.Check{State: step.state}, time.Now()})
		if got := checkAt(w, time.Now()); got.State != step.state || got.Sustain != step.sustain {
			t.Errorf("%+v: %+v", step, got)
		}
	}
}

func TestAnOldAnswerIsUnknown(t *testing.T) {
	_, w := firstCheck(t, Config{URL: serve(t, answering(200)), Policy: health.Policy{WarnOnly: true}})
	if got := checkAt(w, time.Now().Add(2*time.Hour)); got.State != health.Unknown {
		t.Errorf("%+v", got)
	}
}

func TestAServiceThatHasYetToAnswerDelaysNoVerdict(t *testing.T) {
	w := new(Watcher)
	w.Follow(t.Context(), []Config{{URL: serve(t, hang), Interval: time.Hour, Timeout: time.Hour}}, func() {})
	var starting health.Verdict
	w.Judge(&starting, time.Now(), true)
	if got := checkAt(w, time.Now()); got.State != health.Unknown || got.Sustain < time.Hour || len(starting.Checks) > 0 {
		t.Errorf("%+v, and while starting %+v", got, starting)
	}
}

func TestAReloadKeepsTheAnswersOfUnchangedServices(t *testing.T) {
	var asked atomic.Int32
	_, w := firstCheck(t, Config{Name: "a", URL: serve(t, func(http.ResponseWriter, *http.Request) { asked.Add(1) })})
	other := Config{Name: "b", URL: serve(t, hang), Interval: time.Hour, Timeout: time.Hour}
	w.Follow(t.Context(), []Config{w.watches[0].Config, other}, func() {})
	if got := checkAt(w, time.Now()); got.State != health.OK || asked.Load() != 1 {
		t.Errorf("%+v, after %d requests", got, asked.Load())
	}
	dropped := w.watches[1]
	w.Follow(t.Context(), nil, nil)
	<-dropped.answered
}

func TestABusThatIsMissingOrMuteIsUnknown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bus")
	if got, _ := firstCheck(t, Config{Unit: "a.service", Bus: path}); got.State != health.Unknown || !strings.Contains(got.Message, "start dbus") {
		t.Errorf("%+v", got)
	}
	mute, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	got, _ := firstCheck(t, Config{Unit: "a.service", Bus: path, Timeout: 50 * time.Millisecond})
	if got.State != health.Unknown || !strings.Contains(got.Message, "does not answer") {
		t.Errorf("%+v", got)
	}
}

func FuzzParseUnit(f *testing.F) {
	for _, name := range []string{"nginx", "postgresql@15-main", "php8.2-fpm", "a.timer", "a@", "a b", "a\x1b", ""} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		unit, err := ParseUnit(name)
		if again, _ := ParseUnit(unit); err == nil && (again != unit || strings.ContainsFunc(unit, func(r rune) bool { return r <= ' ' || r > '~' })) {
			t.Errorf("%q gave %q, and then %q", name, unit, again)
		}
	})
}
