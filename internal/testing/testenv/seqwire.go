package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

// Race reports whether the calling program has the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// BuildSeqwire builds the binary into dir and returns its path. It has the race
// detector if the calling program does.
func BuildSeqwire(dir string) (string, error) {
	path := filepath.Join(dir, "seqwire")
	cmd := exec.Command("go", "build", "-ldflags=-w", "-o", path, "github.com/seqwire/seqwire/cmd/seqwire")
	if Race() {
		cmd.Args = slices.Insert(cmd.Args, 2, "-race")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
}

// Seqwire is a `seqwire serve`.
type Seqwire struct {
	*Server
	DataDir string

	binary string
}

// StartSeqwire runs the binary on a port and a data directory of its own.
func StartSeqwire(binary string, flags ...string) (_ *Seqwire, err error) {
	server, err := newServer("node", "", syscall.SIGTERM, syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	defer server.closeOn(&err)
	s := &Seqwire{Server: server, DataDir: server.path("data"), binary: binary}
	s.SetFlags(flags...)
	return s, s.Restart()
}

// SetFlags replaces the flags, for the next Restart.
func (s *Seqwire) SetFlags(flags ...string) {
	s.argv = append([]string{s.binary, "serve", "--listen", s.Addr, "--data-dir", s.DataDir}, flags...)
}

// Restart kills the node if it is running, starts it again, and waits until it
// says that it is ready. If it exits instead, the error holds its log.
func (s *Seqwire) Restart() error {
	s.Kill()
	var earlier int
	if info, err := os.Stat(s.path("server.log")); err == nil {
		earlier = int(info.Size())
	}
	s.ready = func(context.Context) error {
		if !strings.Contains(s.Log()[earlier:], "seqwire is ready") {
			return errors.New("it has not logged that it is ready")
		}
		return nil
	}
	return s.Server.Restart()
}

// URL names the node's own database, as the user postgres.
func (s *Seqwire) URL() string { return "postgres://postgres@" + s.Addr + "/seqwire" }
