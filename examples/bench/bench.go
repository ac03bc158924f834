//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// databaseVariable gives a trial its database, whose URL may hold a password.
const databaseVariable = "OUTHOOK_BENCH_DATABASE"

// bench runs each trial in a process of its own, so that none inherits
// another's heap or goroutines.
type bench struct {
	// servers holds the URL of each store's server, which is empty if there is none.
	servers              map[string]*string
	profiles             string
	rounds               int
	scale                float64
	measures, contenders *regexp.Regexp
}

func (b *bench) run(ctx context.Context, out io.Writer) error {
	rows := []string{"| Measure | Contender | Median | Range | Ratio |", "|---|---|---|---|---|"}
	for _, m := range measures() {
		if !b.measures.MatchString(m.name) {
			continue
		}
		if i := slices.IndexFunc(m.contenders, func(c contender) bool { return c.Store != onSQLite && *b.servers[c.Store] == "" }); i >= 0 {
			fmt.Fprintf(os.Stderr, "%s: skipped, as -%s is not set\n", m.name, m.contenders[i].Store)
			continue
		}
		values, err := b.measure(ctx, m)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		rows = append(rows, m.rows(values)...)
	}
	_, err := fmt.Fprintln(out, strings.Join(rows, "\n"))
	return err
}

// measure interleaves the contenders, since a machine's speed drifts.
func (b *bench) measure(ctx context.Context, m measure) (values [][]float64, err error) {
	values = make([][]float64, len(m.contenders))
	databases := make([]*database, len(m.contenders))
	defer func() {
		for _, db := range databases {
			err = errors.Join(err, db.remove())
		}
	}()
	for round := 0; round < b.rounds && (round == 0 || !m.once); round++ {
		for i, c := range m.contenders {
			if !b.contenders.MatchString(c.name) {
				continue
			}
			// Ballast takes long to make, and is kept from round to round.
			if databases[i] == nil || c.Ballast == "" {
				if err := databases[i].remove(); err != nil {
					return nil, err
				}
				if databases[i], err = newDatabase(ctx, c.Store, *b.servers[c.Store]); err != nil {
					return nil, err
				}
			}
			value, err := b.trial(ctx, m.name+" "+c.name, c.trial, databases[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			fmt.Fprintf(os.Stderr, "%s: %s: %s %s\n", m.name, c.name, number(value), m.unit)
			values[i] = append(values[i], value)
		}
	}
	return values, nil
}

func (b *bench) trial(ctx context.Context, name string, t trial, db *database) (float64, error) {
	t.Events, t.BallastRows = max(1, int(float64(t.Events)*b.scale)), int(float64(t.BallastRows)*b.scale)
	if t.System == outhook && t.drains() {
		// Filled by another process, whose memory does not count.
		if _, err := spawn(ctx, t.with(func(t *trial) { t.Mode = fill }), db); err != nil {
			return 0, err
		}
	}
	if err := db.settle(ctx); err != nil {
		return 0, err
	}
	if b.profiles != "" {
		t.Profile = filepath.Join(b.profiles, strings.ReplaceAll(name, " ", "-")+".pprof")
	}
	value, err := spawn(ctx, t, db)
	if err != nil || t.Mode != storedBytes {
		return value, err
	}
	size, err := db.size(ctx)
	return float64(size) / float64(t.Events), err
}

// command returns the process that runs a trial.
func command(ctx context.Context, t trial) (*exec.Cmd, error) {
	self, errSelf := os.Executable()
	spec, errSpec := json.Marshal(t)
	cmd := exec.CommandContext(ctx, self, "-trial", string(spec))
	cmd.Stderr = os.Stderr
	return cmd, errors.Join(errSelf, errSpec)
}

func spawn(ctx context.Context, t trial, db *database) (float64, error) {
	cmd, err := command(ctx, t)
	if err != nil {
		return 0, err
	}
	cmd.Env = append(os.Environ(), databaseVariable+"="+db.location)
	out, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
}

// rows formats a measure's part of the table.
func (m measure) rows(values [][]float64) (rows []string) {
	first := len(m.contenders) - m.baselines
	var baselines []float64
	for _, v := range values[first:] {
		if len(v) > 0 {
			baselines = append(baselines, median(v))
		}
	}
	best := slices.Max[[]float64]
	if m.unit != rate {
		best = slices.Min[[]float64]
	}
	for i, v := range values {
		if len(v) == 0 {
			continue
		}
		name, spread, ratio := "", "", ""
		if len(rows) == 0 {
			name = m.name + ", " + m.unit
		}
		if len(v) > 1 {
			spread = number(slices.Min(v)) + "–" + number(slices.Max(v))
		}
		if i < first && len(baselines) > 0 {
			ratio = fmt.Sprintf("%.2f", median(v)/best(baselines))
		}
		rows = append(rows, fmt.Sprintf("| %s | %s | %s | %s | %s |", name, m.contenders[i].name, number(median(v)), spread, ratio))
	}
	return rows
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func number(v float64) string {
	if v < 20 {
		return fmt.Sprintf("%.2f", v)
	}
	return fmt.Sprintf("%.0f", v)
}
