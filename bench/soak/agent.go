package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"headroom/bench/internal/measure"
)

// patience bounds each wait for the agent. It is far longer than any should take.
const patience = 20 * time.Second

// process is one run of the agent.
type process struct {
	*exec.Cmd
	ended chan struct{}
	// doomed says that the soak means it to end.
	doomed atomic.Bool
	// refusals counts the reloads that its log says were refused.
	refusals atomic.Int64
}

// start runs the agent, and waits until it answers.
func (s *site) start() {
	args, env := []string{"headroom", "run", "--config", s.Path("agent.toml")}, []string{"SSL_CERT_FILE=" + s.Path("root.pem")}
	if s.fakeClock {
		args, env = s.underFakeClock(args, env)
	}
	if s.lasting {
		env = append(env, "GODEBUG=schedtrace=2000,scheddetail=1") // the runtime then lists its goroutines
	}
	p := &process{Cmd: exec.Command(args[0], args[1:]...), ended: make(chan struct{})}
	p.Env, p.SysProcAttr = env, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output := measure.Must(p.StderrPipe())
	measure.Check(p.Start())
	s.agent = p
	go func() {
		defer close(p.ended)
		s.follow(p, output)
		if err := p.Wait(); !p.doomed.Load() {
			s.verify(answerCheck, errors.Join(errors.New("the agent ended by itself"), err))
		}
	}()
	s.verify(answerCheck, eventually(func() error { return errorOf(s.scrape()) }))
}

var (
	traceLine     = regexp.MustCompile(`^  [PMG]\d+: `)
	liveGoroutine = regexp.MustCompile(`^  G\d+: status=[^6]`)
)

// follow keeps the agent's log, and counts the goroutines in each trace.
func (s *site) follow(p *process, output io.Reader) {
	var goroutines int64
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := lines.Text()
		if strings.Contains(line, "reload refused") {
			p.refusals.Add(1)
		}
		switch {
		case strings.HasPrefix(line, "SCHED "):
			s.goroutines.Store(goroutines)
			goroutines = 0
		case liveGoroutine.MatchString(line):
			goroutines++
		case !traceLine.MatchString(line):
			s.note("agent: %s", line)
		}
	}
}

func (s *site) signal(signal syscall.Signal) {
	_ = s.agent.Process.Signal(signal) // an agent that has ended is on record
}

// stop ends the agent, and waits until it has gone.
func (s *site) stop(signal syscall.Signal) {
	s.agent.doomed.Store(true)
	s.signal(signal)
	select {
	case <-s.agent.ended:
	case <-time.After(patience):
		s.verify(answerCheck, fmt.Errorf("the agent outlived the signal %q", signal))
		s.signal(syscall.SIGKILL)
		<-s.agent.ended
	}
}

// eventually returns nil as soon as try does, or else its last error.
func eventually(try func() error) (err error) {
	for deadline := now() + patience; now() < deadline; time.Sleep(50 * time.Millisecond) {
		if err = try(); err == nil {
			break
		}
	}
	return err
}

func errorOf[T any](_ T, err error) error { return err }

// ask runs a command of the program.
func (s *site) ask(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := exec.CommandContext(ctx, "headroom", append(args, "--config", s.Path("agent.toml"))...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("headroom %s: %w: %.300s", strings.Join(args, " "), err, out)
	}
	return string(out), err
}

func (s *site) scrape() (string, error) {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + s.metricsAddress + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New("the metrics answered " + response.Status)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

// checkAnswers asks each of the agent's sockets once, as a new client.
func (s *site) checkAnswers() {
	status, err := s.ask("status", "--json")
	if strings.Contains(status, fmt.Sprintf(`"pid": %d,`, s.agent.Process.Pid)) {
		err = nil // a warning shows in the exit status
	} else if err == nil {
		err = fmt.Errorf("the status is not the agent's: %.300s", status)
	}
	s.verify(answerCheck, err)

	page, err := s.scrape()
	if err == nil && !strings.Contains(page, "\nheadroom_postgres_up 1\n") {
		err = errors.New("the metrics do not say that PostgreSQL is up")
	}
	s.verify(answerCheck, err)

	c := client{network: "tcp", address: s.cacheAddress}
	defer c.close()
	s.verify(answerCheck, errorOf(c.do("PING")))
}

var cacheResident = regexp.MustCompile(`\nheadroom_cache_resident_bytes (\S+)`)

func (s *site) takeReading() {
	page, _ := s.scrape()
	figure, goroutines := cacheResident.FindStringSubmatch(page), s.goroutines.Load()
	if figure == nil || goroutines == 0 {
		return // the metrics are flooded, or no trace is complete yet
	}
	pid := s.agent.Process.Pid
	x := reading{
		private:     (measure.Process(pid).Private() - measure.Must(strconv.ParseFloat(figure[1], 64))) / measure.MiB,
		descriptors: float64(measure.Must(measure.Must(procfs.NewProc(pid)).FileDescriptorsLen())),
		goroutines:  float64(goroutines),
	}
	s.note("reading: %+v, cache %s", x, figure[1])
	s.update(func(r *record) { r.readings = append(r.readings, x) })
}
