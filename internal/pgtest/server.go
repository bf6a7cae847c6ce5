// Package pgtest runs throw-away PostgreSQL servers for tests and benchmarks.
// Each lives in a temporary directory and listens only on a socket there. It
// knows nothing of Headroom.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// BinVariable names the directory that holds initdb and postgres. Without it,
// pg_config is asked.
const BinVariable = "HEADROOM_POSTGRES_BIN"

// patience bounds every wait. It is far longer than any should take.
const patience = 60 * time.Second

// T is the part of testing.TB that a Server needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Server is one cluster, whose superuser is postgres and which trusts everybody.
type Server struct {
	Dir  string // holds the socket, the log and Data
	Data string

	t       T
	bin     string
	process *exec.Cmd
	usage   syscall.Rusage // of the last process that ended, with its children
}

// Start makes and starts a cluster. Settings are lines of postgresql.conf.
func Start(t T, settings ...string) *Server {
	t.Helper()
	s := newServer(t)
	s.Run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", s.Data)
	s.Configure("listen_addresses = ''", "fsync = off", "autovacuum = off", "shared_buffers = 32MB", "jit = off")
	s.Configure(settings...)
	s.Up()
	return s
}

func newServer(t T) *Server {
	t.Helper()
	s := &Server{t: t, bin: os.Getenv(BinVariable)}
	if s.bin == "" {
		out, err := exec.Command("pg_config", "--bindir").Output()
		if err != nil {
			t.Fatalf("install PostgreSQL or set %s: %v", BinVariable, err)
		}
		s.bin = strings.TrimSpace(string(out))
	}
	var err error
	s.Dir, err = os.MkdirTemp("", "pgtest") // short, since a socket's path is limited
	s.must(err)
	s.Data = filepath.Join(s.Dir, "data")
	t.Cleanup(func() {
		s.stop(syscall.SIGQUIT)
		s.must(os.RemoveAll(s.Dir))
	})
	s.must(os.Chmod(s.Dir, 0o755))
	if owner := Owner(); owner != nil {
		s.must(os.Chown(s.Dir, int(owner.Uid), int(owner.Gid)))
	}
	return s
}

// Owner is who runs the servers: nobody if we are root, whom PostgreSQL
// refuses, and otherwise ourselves, which is nil.
func Owner() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: 65534, Gid: 65534}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

// Standby starts a streaming standby of s.
func (s *Server) Standby() *Server {
	s.t.Helper()
	standby := newServer(s.t)
	s.Run("pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--pgdata", standby.Data)
	standby.Up()
	return standby
}

// Configure appends settings, which take effect at the next start.
func (s *Server) Configure(settings ...string) {
	s.t.Helper()
	path := filepath.Join(s.Data, "postgresql.conf")
	old, err := os.ReadFile(path)
	s.must(err)
	s.must(os.WriteFile(path, append(old, strings.Join(settings, "\n")+"\n"...), 0o600))
}

// Command prepares one of the server's programs, connected as postgres.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TZ=UTC", "PGHOST=" + s.Dir, "PGUSER=postgres", "PGCLIENTENCODING=UTF8"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: Owner(), Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// Run runs one of the server's programs, and returns its output.
func (s *Server) Run(program string, args ...string) string {
	s.t.Helper()
	out, err := s.Command(program, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

// Launch starts the server, and does not wait for it.
func (s *Server) Launch() {
	s.t.Helper()
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	s.must(err)
	defer log.Close()
	s.process = s.Command("postgres", "-D", s.Data, "-k", s.Dir)
	s.process.Stdout, s.process.Stderr = log, log
	s.must(s.process.Start())
}

// Up starts the server and waits until it answers.
func (s *Server) Up() {
	s.t.Helper()
	s.Launch()
	s.Await("the server to start", s.answers)
}

func (s *Server) answers() bool {
	_, err := s.Try("postgres", "postgres", "SELECT")
	return err == nil
}

// Down stops the server cleanly.
func (s *Server) Down() { s.stop(syscall.SIGINT) }

func (s *Server) stop(signal syscall.Signal) {
	if s.process != nil {
		s.must(s.process.Process.Signal(signal))
		_ = s.process.Wait() // a quit is not a clean exit
		s.usage = *s.process.ProcessState.SysUsage().(*syscall.Rusage)
		s.process = nil
	}
}

// BytesRead is what all the server's processes read from disk between its last
// start and its stop.
func (s *Server) BytesRead() int64 { return int64(s.usage.Inblock) * 512 } //nolint:unconvert // narrower on 32 bits

// CPU is the processor time that they took in that span.
func (s *Server) CPU() time.Duration {
	return time.Duration(s.usage.Utime.Nano() + s.usage.Stime.Nano())
}

// PID is the running postmaster's.
func (s *Server) PID() int { return s.process.Process.Pid }

// Restart stops and starts the server cleanly.
func (s *Server) Restart() {
	s.t.Helper()
	s.Down()
	s.Up()
}

// Crash kills a backend, and waits for the recovery that follows.
func (s *Server) Crash() {
	s.t.Helper()
	const reinitialised = "reinitializing"
	before := strings.Count(s.Log(), reinitialised)
	s.SQL("postgres", "CHECKPOINT")
	victim := s.Connect("postgres", "postgres")
	defer victim.Close(context.Background())
	s.must(syscall.Kill(int(victim.PID()), syscall.SIGKILL))
	s.Await("crash recovery", func() bool { return strings.Count(s.Log(), reinitialised) > before && s.answers() })
}

// Kill ends every process of the server at once, as a power cut would.
func (s *Server) Kill() {
	s.t.Helper()
	others := s.children()
	s.must(s.process.Process.Signal(syscall.SIGSTOP)) // or it would react to their end
	signalEach(others, syscall.SIGKILL)
	s.stop(syscall.SIGKILL)
	// Orphans hold the shared memory until they are gone, and a new server would refuse to start.
	s.Await("its processes to end", func() bool {
		return !slices.ContainsFunc(others, func(pid int) bool { _, err := os.Readlink(fmt.Sprint("/proc/", pid, "/exe")); return err == nil })
	})
}

func (s *Server) children() (pids []int) {
	s.t.Helper()
	for text := range strings.FieldsSeq(s.SQL("postgres", "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")) {
		pid, err := strconv.Atoi(text)
		s.must(err)
		pids = append(pids, pid)
	}
	return pids
}

func signalEach(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // a backend may just have ended
	}
}

// Freeze stops every process of the server, so that connections hang, until
// the function it returns is called.
func (s *Server) Freeze() (thaw func()) {
	s.t.Helper()
	pids := append(s.children(), s.PID())
	signalEach(pids, syscall.SIGSTOP)
	thaw = sync.OnceFunc(func() { signalEach(pids, syscall.SIGCONT) })
	s.t.Cleanup(thaw)
	return thaw
}

// Log returns all that the server has logged.
func (s *Server) Log() string {
	log, err := os.ReadFile(filepath.Join(s.Dir, "log"))
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Await polls until done.
func (s *Server) Await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s; the server's log:\n%s", what, s.Log())
		}
	}
}

// DSN is the connection string for user, to the postgres database.
func (s *Server) DSN(user string) string {
	return fmt.Sprintf("host=%s port=5432 user=%s dbname=postgres", s.Dir, user)
}
