package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// progress reports on long work. On a terminal it rewrites one line, and elsewhere it
// adds a line now and then. Work that ends before the first report is due prints nothing.
type progress struct {
	w        io.Writer
	terminal bool
	every    time.Duration
	last     time.Time
	// shown is the length of the line that is on the terminal.
	shown int
}

func newProgress(w io.Writer) *progress {
	p := &progress{w: w, every: 2 * time.Second, last: time.Now()}
	if file, ok := w.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			p.terminal, p.every = true, 200*time.Millisecond
		}
	}
	return p
}

// report says how far the work has come, if a report is due.
func (p *progress) report(format string, args ...any) {
	if time.Since(p.last) >= p.every {
		p.announce(format, args...)
	}
}

// announce reports at once. A failure to write is no reason to stop the work.
func (p *progress) announce(format string, args ...any) {
	text := printable(fmt.Sprintf(format, args...))
	if p.last = time.Now(); !p.terminal {
		_, _ = fmt.Fprintln(p.w, text)
		return
	}
	_, _ = fmt.Fprintf(p.w, "\r%-*s", p.shown, text)
	p.shown = len(text)
}

// clear takes the line off the terminal.
func (p *progress) clear() {
	if p.shown > 0 {
		_, _ = fmt.Fprintf(p.w, "\r%s\r", strings.Repeat(" ", p.shown))
		p.shown = 0
	}
}
