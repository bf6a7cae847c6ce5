package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"headroom/bench/internal/measure"
	"headroom/internal/history"
	"headroom/pgcache"
)

// checkFiles opens everything that the agent keeps.
func (s *site) checkFiles() {
	s.verify(fileCheck, readJSON(s.Path("state/state.json")))
	if err := readJSON(s.Path("run/state.spare.json")); !errors.Is(err, os.ErrNotExist) {
		s.verify(fileCheck, err)
	}
	s.verify(fileCheck, s.readHistory())
	for _, path := range s.snapshots() {
		if data, err := os.ReadFile(path); !errors.Is(err, os.ErrNotExist) { // a running agent prunes them
			s.verify(fileCheck, errors.Join(err, new(pgcache.Snapshot).UnmarshalBinary(data)))
		}
	}
	for _, path := range measure.Must(filepath.Glob(s.Path("*/*.unreadable"))) {
		s.verify(fileCheck, errors.New("the agent has set aside "+path))
	}
}

func (s *site) snapshots() []string {
	return measure.Must(filepath.Glob(s.Path("state/postgres/*.snapshot")))
}

func readJSON(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var content struct{ Version int }
	if json.Unmarshal(text, &content) != nil || content.Version == 0 {
		return fmt.Errorf("%s holds %.100q", path, text)
	}
	return nil
}

// readHistory looks for loss, since the reader passes over damage in silence:
// it must hold no less than the last time, but for the rounding of merged points.
func (s *site) readHistory() error {
	log, err := history.Read(history.Path(s.Path("state")), time.Time{})
	if err != nil {
		return err
	}
	var covered time.Duration
	for _, p := range log.Points {
		covered += p.Span
	}
	before := s.history
	s.history = extent{log.Tail.Order, covered}
	if len(log.Events) == 0 || s.history.records < before.records || covered < before.covered-history.FineSpan {
		return fmt.Errorf("the history has %d events, and went from %+v to %+v", len(log.Events), before, s.history)
	}
	return nil
}

// extent is how much a history holds.
type extent struct {
	records uint32
	covered time.Duration
}
