package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"headroom/internal/agent"
	"headroom/internal/config"
	"headroom/internal/consumers"
	"headroom/internal/control"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/report"
	"headroom/probe"
)

const (
	topInterval = time.Second
	// A frame for a pipe has the size of a classic terminal.
	pipeWidth, pipeHeight = 80, 24
	// The live view takes the alternate screen, with no cursor and no wrapping.
	enterScreen, leaveScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"
)

func topCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "top",
		Short: "Watch memory, checks, the largest services and the next ping",
		Long:  "Watch this host live; q quits. Into a pipe, print one frame. With no agent to ask, take readings of its own.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := c.load()
			if err != nil {
				return err
			}
			v := &viewer{cli: c, config: cfg, began: time.Now()}
			if log, err := c.readHistory(cmd.Context(), v.began.Add(-report.TopSpan)); err == nil {
				v.points = log.Points // without them, the sparklines start empty
			}
			if !c.json && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb" {
				return v.live(cmd.Context())
			}
			view := v.next(cmd.Context())
			if view.Heartbeat == nil { // rates need two readings
				time.Sleep(topInterval)
				view = v.alone(view.Notice)
			}
			return c.show(view, func() { fmt.Fprintln(c.out, strings.Join(c.out.Top(view, pipeWidth, pipeHeight), "\n")) })
		},
	})
}

// viewer makes the frames, from the agent's figures if it answers.
type viewer struct {
	*cli
	config *config.Config
	began  time.Time
	points []history.Point
	// These serve when it does not.
	prober   *probe.Prober
	judge    health.Judge
	tracker  *consumers.Tracker
	holders  *consumers.Holders
	nextLook time.Time
}

func (v *viewer) next(ctx context.Context) report.View {
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	var status agent.Status
	var glance agent.Glance
	err := v.ask(ctx, agent.GlanceCommand, nil, &glance)
	if err == nil {
		err = v.ask(ctx, agent.StatusCommand, nil, &status)
	}
	switch {
	case errors.Is(err, control.ErrNotRunning):
		return v.alone("the agent is not running, so no pings are sent; these readings are top's own")
	case errors.Is(err, os.ErrPermission):
		return v.alone("these readings are top's own; run it with sudo to see the agent's, and its pings")
	case err != nil:
		return v.alone(err.Error())
	}
	return v.frame(report.View{Verdict: status.Verdict, Figures: glance.Figures, Holders: glance.Holders, Heartbeat: &status.Heartbeat})
}

func (v *viewer) alone(notice string) report.View {
	if v.prober == nil {
		v.prober, v.tracker = probe.New(v.config.Probe), consumers.NewTracker(v.config.Probe.Root)
	}
	now := time.Now()
	verdict := v.judge.Step(&v.config.Health, now.Sub(v.began), v.prober.Sample())
	if now.After(v.nextLook) {
		if found, err := v.tracker.Look(); err == nil { // the memory check reports the rest
			v.holders = &found.Holders
		}
		v.nextLook = now.Add(20 * time.Since(now)) // 5% of a core at most
	}
	return v.frame(report.View{Verdict: verdict, Figures: history.Measure(now, verdict, v.config.Health.Memory), Holders: v.holders, Notice: notice})
}

// frame stamps a view, and adds its figures to the sparklines.
func (v *viewer) frame(view report.View) report.View {
	view.At = time.Now()
	latest := view.Figures
	latest.At, latest.Span = view.At, max(topInterval, v.config.SampleInterval)
	v.points = append(slices.DeleteFunc(v.points, func(p history.Point) bool { return view.At.Sub(p.At) > report.TopSpan }), latest)
	view.Points = slices.Clone(v.points)
	return view
}

// live redraws at each new frame and each resize, until a key or a signal ends it.
func (v *viewer) live(ctx context.Context) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	if saved, err := term.MakeRaw(int(os.Stdin.Fd())); err == nil { // with no keyboard, a signal ends it
		defer term.Restore(int(os.Stdin.Fd()), saved) //nolint:errcheck // the terminal is gone
		go awaitQuitKey(quit)
	}
	fmt.Fprint(v.out, enterScreen)
	defer fmt.Fprint(v.out, leaveScreen)
	resized, views := make(chan os.Signal, 1), make(chan report.View, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for ticks := time.Tick(topInterval); ctx.Err() == nil; <-ticks {
			views <- v.next(ctx)
		}
	}()
	for view := (report.View{}); ; {
		select {
		case <-ctx.Done():
			return nil
		case view = <-views:
		case <-resized:
		}
		width, height, _ := term.GetSize(int(os.Stdout.Fd()))
		if width <= 0 || height <= 0 { // a serial line has no size
			width, height = pipeWidth, pipeHeight
		}
		if !view.At.IsZero() {
			// Each line is cleared before it is drawn: afterwards, a full one would lose its last column.
			lines := v.out.Top(view, width, height)
			frame := "\x1b[H\x1b[K" + strings.Join(lines, "\r\n\x1b[K")
			if len(lines) < height {
				frame += "\r\n\x1b[J"
			}
			fmt.Fprint(v.out, frame)
		}
	}
}

func awaitQuitKey(quit func()) {
	const quitKeys = "qQ\x03\x04" // and Ctrl-C and Ctrl-D
	defer quit()
	for key := make([]byte, 1); !strings.Contains(quitKeys, string(key)); {
		if _, err := os.Stdin.Read(key); err != nil {
			return
		}
	}
}
