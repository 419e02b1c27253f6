package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/pgwire/auth"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/store"
)

const (
	defaultPort           = "7432"
	defaultMaxConnections = 16384
	defaultQueryMemory    = 512 // MB: the largest sort that a query may make, twice over
)

// Config sets up a Server. The zero value serves on 127.0.0.1:7432 from an
// embedded store in the user's state directory. Each field is the flag of
// `seqwire serve` with the same name; docs/configuration.md has the details.
type Config struct {
	// Listen holds host:port addresses, and paths of Unix sockets or of the
	// directories to put them in.
	Listen         []string
	MaxConnections int
	QueryMemory    int    // in MB, for the queries of all connections together
	NoEventLoop    bool   // give every connection a goroutine, on Linux too
	Upstream       string // the URL of a PostgreSQL to stand in front of
	HTTP           string // host:port for health, metrics, Leaf's routes and the status page

	// ApplicationNameAddHost tells upstream each client's address.
	ApplicationNameAddHost bool

	DataDir      string
	Store        string // the URL of a shared store; empty for the embedded one
	Namespace    string
	UnsafeStore  bool
	RebuildStore bool
	MaxStep      int64

	// Backend is a shared store that the caller has opened, in place of the URL
	// in Store. It has no flag. The caller closes it, after Shutdown.
	Backend store.Store

	AuthFile       string
	Trust          bool     // let anyone in without an AuthFile, even from the network
	AdminUsers     []string // "*" is every user; may be left out if AuthFile has only one
	EnforceGrants  bool     // sequences and schemas start with no privilege for PUBLIC
	TLSCert        string
	TLSKey         string
	AllowPlaintext bool

	Layout        snowflake.Layout
	Datacenter    *int
	WorkerID      *int
	Workers       int
	AvoidWorkers  []int
	ClockPolicy   snowflake.ClockPolicy
	OutageBudget  time.Duration
	MaxClockDrift time.Duration
	NTPServer     string

	Manage        []string // URLs of databases whose sequences are kept delegated
	ManageFile    string   // has more of them, one a line, and is followed as it changes
	ManageInclude []string
	ManageExclude []string
	Range         int64

	Version string       // reported by version()
	Log     *slog.Logger // silent if nil
}

// complete fills in the defaults and refuses what cannot work.
func (c *Config) complete() (err error) {
	switch {
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.EnforceGrants && (c.AuthFile == "" || len(c.AdminUsers) == 0):
		return errors.New("--enforce-grants needs --auth-file and --admin-users, or else every user is an admin")
	case c.Trust && c.AuthFile != "":
		return errors.New("--auth=trust would ignore --auth-file: give only one")
	case c.Store != "" && c.Backend != nil:
		return errors.New("give only one of Config.Store and Config.Backend")
	case c.Store == "" && (c.Namespace != "" || c.UnsafeStore):
		return errors.New("--namespace and --unsafe-store need --store")
	case c.MaxConnections < 0 || c.MaxStep < 0:
		return errors.New("--max-connections and --max-step must be positive")
	case c.QueryMemory < 0 || c.QueryMemory > math.MaxInt32:
		return errors.New("--query-memory must be a positive number of MB")
	case c.OutageBudget < 0 || c.MaxClockDrift < 0:
		return errors.New("--outage-budget and --max-clock-drift must be positive")
	}
	if len(c.Listen) == 0 {
		c.Listen = []string{"127.0.0.1:" + defaultPort}
	}
	if c.DataDir == "" {
		c.DataDir, err = defaultDataDir()
		if err != nil {
			return err
		}
		if c.shared() {
			// Nodes of a cluster may share a machine, but not a directory.
			c.DataDir = filepath.Join(c.DataDir, "node-"+url.QueryEscape(strings.ReplaceAll(c.Listen[0], ":", "-")))
		}
	}
	c.MaxConnections = cmp.Or(c.MaxConnections, defaultMaxConnections)
	c.QueryMemory = cmp.Or(c.QueryMemory, defaultQueryMemory)
	c.Layout = cmp.Or(c.Layout, snowflake.DefaultLayout())
	c.Version = cmp.Or(c.Version, "devel")
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return c.Layout.Validate()
}

// shared reports whether other nodes may use the store.
func (c *Config) shared() bool { return c.Store != "" || c.Backend != nil }

func defaultDataDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "seqwire"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot find a place for the data directory (%w): give --data-dir", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "seqwire"), nil
	}
	return filepath.Join(home, ".local", "state", "seqwire"), nil
}

// AuthLine returns the line of an auth file that gives user a password. It holds
// a SCRAM verifier, from which the password cannot be read.
func AuthLine(user, password string) (string, error) { return auth.Line(user, password) }
