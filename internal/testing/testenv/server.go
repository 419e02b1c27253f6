package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// patience bounds a start or a stop, on a machine that may be very busy.
const patience = 2 * time.Minute

// Options configure a server. The zero value gives one that seqwire accepts as
// a store, and that asks for no password.
type Options struct {
	Settings map[string]string // in the server's own names; these win over ours
	Password string            // of the user in the server's URL
	TLS      *Cert             // if set, TCP clients must use TLS
}

// settings formats defaults, overlaid with o.Settings, in order of name.
func (o Options) settings(format string, defaults map[string]string) (lines []string) {
	maps.Copy(defaults, o.Settings)
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		lines = append(lines, fmt.Sprintf(format, name, defaults[name]))
	}
	return lines
}

// Server is one server process. Its address and directory last until Close.
type Server struct {
	Addr string // 127.0.0.1:Port
	Port int
	Dir  string

	argv       []string
	ready      func(context.Context) error
	stop, kill syscall.Signal
	owner      *syscall.Credential
	ports      []net.PacketConn
	watchdog   *exec.Cmd
	toWatchdog io.WriteCloser

	mu     sync.Mutex
	cmd    *exec.Cmd // nil while stopped
	exited chan struct{}
}

// watchdogScript reads the server's latest process ID until our end of the
// pipe closes, which the kernel sees to even if we are killed.
const watchdogScript = `pid=; while read -r line; do pid=$line; done
if [ -n "$pid" ]; then kill -"$2" "$pid"; sleep 1; fi; rm -rf "$1"`

// newServer makes a directory and reserves a port. Root runs the server as
// account, if one is named, for programs that refuse to be root.
func newServer(name, account string, stop, kill syscall.Signal) (_ *Server, err error) {
	s := &Server{stop: stop, kill: kill}
	defer s.closeOn(&err)
	if account != "" && os.Geteuid() == 0 {
		s.owner, err = credential(account)
		if err != nil {
			return nil, err
		}
	}
	// Not TMPDIR: a Unix socket's path must be short, and account must reach it.
	s.Dir, err = os.MkdirTemp("/tmp", "seqwire-"+name+"-")
	if err != nil {
		return nil, err
	}
	s.watchdog = exec.Command("/bin/sh", "-c", watchdogScript, "watchdog", s.Dir, strconv.Itoa(int(kill)))
	s.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Ctrl-C spares it
	s.toWatchdog, err = s.watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.watchdog.Start(), s.chown(s.Dir)); err != nil {
		return nil, err
	}
	s.Addr, s.Port, err = s.reservePort()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func credential(account string) (*syscall.Credential, error) {
	u, err := user.Lookup(account)
	if err != nil {
		u, err = user.Lookup("nobody")
		if err != nil {
			return nil, err
		}
	}
	c := new(syscall.Credential)
	_, err = fmt.Sscan(u.Uid+" "+u.Gid, &c.Uid, &c.Gid)
	return c, err
}

// ReservePort returns a loopback address that stays free, across restarts of
// whatever listens on it, until release is called.
func ReservePort() (addr string, release func(), err error) {
	s := new(Server)
	addr, _, err = s.reservePort()
	return addr, s.Close, err
}

// reservePort picks below the range that the kernel hands to clients, and holds
// the UDP port of the same number to keep other test processes off it.
func (s *Server) reservePort() (addr string, port int, err error) {
	for range 100 {
		port = 12000 + rand.IntN(20000)
		addr = "127.0.0.1:" + strconv.Itoa(port)
		var claim net.PacketConn
		claim, err = net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		err = syscall.EADDRINUSE
		if errors.Is(dial(context.Background(), addr), syscall.ECONNREFUSED) {
			s.ports = append(s.ports, claim)
			return addr, port, nil
		}
		claim.Close()
	}
	return "", 0, fmt.Errorf("find a free port: %w", err)
}

func dial(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (s *Server) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *Server) chown(path string) error {
	if s.owner == nil {
		return nil
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}

// writeFiles writes files that only the server can read.
func (s *Server) writeFiles(files map[string]string) error {
	for name, text := range files {
		if err := errors.Join(os.WriteFile(s.path(name), []byte(text), 0o600), s.chown(s.path(name))); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.owner}
	return cmd
}

func (s *Server) run(argv ...string) error {
	if out, err := s.command(argv).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", argv[0], err, out)
	}
	return nil
}

// Restart kills the server if it is running, starts it on the same address and
// data, and waits until it answers.
func (s *Server) Restart() error {
	s.Kill()
	if err := s.launch(); err != nil {
		return err
	}
	return s.await()
}

func (s *Server) launch() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	log, err := os.OpenFile(s.path("server.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := s.command(s.argv), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	fmt.Fprintln(s.toWatchdog, cmd.Process.Pid)
	go func() {
		_ = cmd.Wait() // its log says why
		fmt.Fprintln(s.toWatchdog)
		close(exited)
	}()
	s.cmd, s.exited = cmd, exited
	return nil
}

func (s *Server) await() error {
	s.mu.Lock()
	exited := s.exited
	s.mu.Unlock()
	for deadline := time.Now().Add(patience); ; {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		err := s.ready(ctx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("%s exited:\n%s", s.argv[0], s.Log())
		case <-time.After(25 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s does not answer: %w\n%s", s.argv[0], err, s.Log())
		}
	}
}

// Stop shuts the server down cleanly and keeps its data.
func (s *Server) Stop() { s.end(s.stop) }

// Kill ends the server as a crash would, and keeps its data.
func (s *Server) Kill() { s.end(s.kill) }

func (s *Server) end(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cmd == nil {
		return
	}
	_ = s.cmd.Process.Signal(sig) // fails only if it has exited
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.cmd.Process.Kill()
		<-s.exited
	}
	s.cmd = nil
}

// PID returns the server's process ID, or 0 while it is stopped.
func (s *Server) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cmd == nil {
		return 0
	}
	return s.cmd.Process.Pid
}

// Log returns all that the server has printed.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.path("server.log")) // no file, no text
	return string(text)
}

// Close kills the server and removes its directory.
func (s *Server) Close() {
	s.Kill()
	if s.toWatchdog != nil {
		s.toWatchdog.Close()
		_ = s.watchdog.Wait() // it has removed the directory, or cannot
	}
	for _, port := range s.ports {
		port.Close()
	}
}

func (s *Server) closeOn(err *error) {
	if *err != nil {
		s.Close()
	}
}
