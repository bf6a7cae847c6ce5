package exporter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestFamilies(t *testing.T) {
	var p Page
	p.Family("empty", "Is left out.")
	p.Family("things_total", "Things.")
	p.Add(1, "a", "x", "b", "say \"hi\"\n\\")
	p.Add(2, "a", "x", "b", "say \"hi\"\n\\")
	p.Family("size_bytes", "A size.").Add(1 << 40)
	const want = `# HELP headroom_things_total Things.
# TYPE headroom_things_total counter
headroom_things_total{a="x",b="say \"hi\"\\n\\"} 1
# HELP headroom_size_bytes A size.
# TYPE headroom_size_bytes gauge
headroom_size_bytes 1.099511627776e+12
`
	if got := string(p.text); got != want {
		t.Error(got)
	}
}

func TestAFamilyIsBounded(t *testing.T) {
	var p Page
	p.Family("many", "Many.")
	for i := range 10 * mostSeries {
		p.Add(1, "name", fmt.Sprint(i, strings.Repeat("x", 1000)))
	}
	if lines := strings.Count(string(p.text), "\n"); lines != mostSeries+2 || len(p.text) > mostSeries*(longestLabel+40) {
		t.Errorf("%d lines, %d bytes", lines, len(p.text))
	}
}

func FuzzLabelsStayText(f *testing.F) {
	f.Add("a\"} 1\nevil{b=\"\x1b[2J\xff\u202e\\")
	f.Add(strings.Repeat("é\\", 200))
	wellFormed := regexp.MustCompile(`^\{name="([^"\\\p{Cc}\p{Cf}]|\\["\\])*"\}$`)
	f.Fuzz(func(t *testing.T, value string) {
		if got := labelSet([]string{"name", value}); !wellFormed.MatchString(got) || !utf8.ValidString(got) {
			t.Errorf("%q", got)
		}
	})
}

func listen(t *testing.T, fault error) *Server {
	s, err := Listen("127.0.0.1:0", func(_ context.Context, p *Page) error {
		p.Family("up", "Up.").Add(1)
		return fault
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// ask returns a status of zero if the connection is dropped.
func ask(s *Server, method, path string) (int, string) {
	request, _ := http.NewRequest(method, "http://"+s.Addr().String()+path, nil)
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestAnswers(t *testing.T) {
	working, failing := listen(t, nil), listen(t, errors.New("stopping"))
	for _, c := range []struct {
		s            *Server
		method, path string
		status       int
		says         string
	}{
		{working, "GET", "/metrics", 200, "headroom_up 1\n"},
		{working, "GET", "/metrics?x=1", 200, "\nprocess_resident_memory_bytes "},
		{working, "GET", "/", 404, "/metrics"},
		{working, "POST", "/metrics", 405, "GET"},
		{failing, "GET", "/metrics", 503, "stopping"},
	} {
		if status, body := ask(c.s, c.method, c.path); status != c.status || !strings.Contains(body, c.says) {
			t.Errorf("%s %s: %d %s", c.method, c.path, status, body)
		}
	}
}

func TestAPanicFailsOnlyItsScrape(t *testing.T) {
	s, err := Listen("127.0.0.1:0", func(context.Context, *Page) error { panic("broken") })
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for range 2 {
		if status, body := ask(s, http.MethodGet, "/metrics"); status != http.StatusServiceUnavailable || !strings.Contains(body, "broken") {
			t.Errorf("%d %q", status, body)
		}
	}
}

func TestOddRequests(t *testing.T) {
	s := listen(t, nil)
	for request, ending := range map[string]string{
		"HEAD /metrics HTTP/1.1\r\nHost: a\r\n\r\n":                                          "close\r\n\r\n",
		"POST /metrics HTTP/1.1\r\nContent-Length: 9000\r\n\r\n" + strings.Repeat("x", 9000): "use GET\n",
		"GET /metrics HTTP/1.1\r\nA: " + strings.Repeat("x", largestRequest) + "\r\n\r\n":    "",
		"not HTTP\r\n": "",
	} {
		conn, err := net.Dial("tcp", s.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, request)
		if said, _ := io.ReadAll(conn); !strings.HasSuffix(string(said), ending) || (ending == "") != (len(said) == 0) {
			t.Errorf("%.30q is answered with %q", request, said)
		}
		conn.Close()
	}
}

func TestConnectionsAreBoundedAndIdleOnesDropped(t *testing.T) {
	s := listen(t, nil)
	var last net.Conn
	for range 4 * mostConnections {
		conn, err := net.Dial("tcp", s.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		last = conn
	}
	// Served, it would be answered; refused, it is closed with nothing said.
	fmt.Fprint(last, "GET /metrics HTTP/1.0\r\n\r\n")
	if said, _ := io.ReadAll(last); len(said) > 0 {
		t.Errorf("connection %d was served", 4*mostConnections)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if status, _ := ask(s, "GET", "/metrics"); status == 200 {
			return
		} else if time.Now().After(deadline) {
			t.Fatal("idle connections keep out a scrape")
		}
	}
}
