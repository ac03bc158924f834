// Package testserver runs the private database servers of tests.
package testserver

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// patience bounds each wait for a server. It is only ever used up by a fault.
const patience = 2 * time.Minute

// A Dir is a temporary directory and the account that runs programs in it.
type Dir struct {
	Path string
	// Env is added to the environment of its programs.
	Env   []string
	owner *account // nil for the current user
}

type account struct{ uid, gid int }

// NewDir makes a directory whose programs never run as root.
func NewDir() (*Dir, error) {
	owner, err := unprivileged()
	if err != nil {
		return nil, err
	}
	return newDir(owner)
}

// NewOwnDir makes a directory whose programs run as the current user.
func NewOwnDir() (*Dir, error) { return newDir(nil) }

func newDir(owner *account) (*Dir, error) {
	// Not t.TempDir: its parent is closed to other users.
	path, err := os.MkdirTemp("", "outhook-server-")
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: path, owner: owner}
	if err := d.handOver(path); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return d, nil
}

func (d *Dir) handOver(path string) error {
	if d.owner == nil {
		return nil
	}
	return os.Chown(path, d.owner.uid, d.owner.gid)
}

// WriteFile writes a file that only the directory's account can read.
func (d *Dir) WriteFile(name, content string) error {
	path := filepath.Join(d.Path, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	return d.handOver(path)
}

// A Process is a program that runs in a Dir.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error // set before exited is closed
}

// start runs a program that, on Linux, gets onOrphaned if this process dies.
func (d *Dir) start(onOrphaned syscall.Signal, path string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(d.Path, filepath.Base(path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	p := &Process{cmd: exec.Command(path, args...), log: log.Name(), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = d.Path, log, log
	p.cmd.Env = append(append(p.cmd.Environ(), "LC_ALL=C"), d.Env...)
	p.cmd.SysProcAttr = runAs(d.owner)
	signalWhenOrphaned(p.cmd.SysProcAttr, onOrphaned)

	started := make(chan error)
	go func() {
		// Linux sends that signal when the starting thread ends, so keep the thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.err = p.cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Run runs a program to its end.
func (d *Dir) Run(path string, args ...string) error {
	p, err := d.start(syscall.SIGTERM, path, args...)
	if err != nil {
		return err
	}
	return p.Wait()
}

// Serve starts a server and waits until it logs readyLine. Trying its port
// instead could reach another program that took the port first.
func (d *Dir) Serve(readyLine string, onOrphaned syscall.Signal, path string, args ...string) (*Process, error) {
	p, err := d.start(onOrphaned, path, args...)
	if err != nil {
		return nil, err
	}
	poll, giveUp := time.Tick(5*time.Millisecond), time.After(patience)
	for !bytes.Contains(p.output(), []byte(readyLine)) {
		select {
		case <-poll:
		case <-p.exited:
			return nil, p.failure("ended before it was ready")
		case <-giveUp:
			p.Kill()
			return nil, p.failure("did not become ready")
		}
	}
	return p, nil
}

// Wait waits for the program to end, and reports a failure.
func (p *Process) Wait() error {
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.Kill()
		return p.failure("did not end")
	}
	if p.err != nil {
		return p.failure("failed with " + p.err.Error())
	}
	return nil
}

// Stop sends the program a signal and waits for it to end.
func (p *Process) Stop(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.Kill()
		return err
	}
	return p.Wait()
}

// Kill ends the program at once.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

func (p *Process) output() []byte {
	out, _ := os.ReadFile(p.log)
	return out
}

func (p *Process) failure(what string) error {
	return fmt.Errorf("%s %s:\n%s", p.cmd.Path, what, p.output())
}

// OnFreePort calls start with a free port, and again with another if that
// fails, since a port can be taken meanwhile. The ports lie below those that
// systems give to outgoing connections, so none of these takes one during a restart.
func OnFreePort(start func(port int) error) (int, error) {
	const lowest, count = 20000, 12000
	var err error
	for tries, starts := 0, 0; tries < 100 && starts < 3; tries++ {
		port := lowest + rand.IntN(count)
		var l net.Listener
		if l, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err != nil {
			continue
		}
		_ = l.Close()
		if err = start(port); err == nil {
			return port, nil
		}
		starts++
	}
	return 0, err
}
