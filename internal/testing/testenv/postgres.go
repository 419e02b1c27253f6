package testenv

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres is a PostgreSQL server whose superuser is postgres. With a password
// it asks TCP clients for SCRAM. Its Unix socket, in Dir, trusts everyone.
type Postgres struct {
	*Server
	opts      Options
	databases atomic.Int64
}

// StartPostgres makes a new cluster and starts it.
func StartPostgres(opts Options) (*Postgres, error) {
	initdb, err := Find("initdb")
	if err != nil {
		return nil, err
	}
	return startPostgres(initdb, opts)
}

// StartPostgres18 is StartPostgres for the PostgreSQL 18 under .tools.
func StartPostgres18(opts Options) (*Postgres, error) {
	initdb, err := findTool("postgresql18/bin/initdb")
	if err != nil {
		return nil, err
	}
	return startPostgres(initdb, opts)
}

// StartPostgres12 is StartPostgres for the oldest version that seqwire supports.
func StartPostgres12(opts Options) (*Postgres, error) {
	initdb, err := findTool("postgresql12/bin/initdb")
	if err != nil {
		return nil, err
	}
	return startPostgres(initdb, opts)
}

func startPostgres(initdb string, opts Options) (_ *Postgres, err error) {
	initdb, err = filepath.EvalSymlinks(initdb)
	if err != nil {
		return nil, err
	}
	// SIGQUIT is PostgreSQL's crash: every process exits at once, unflushed.
	s, err := newServer("postgres", "postgres", syscall.SIGINT, syscall.SIGQUIT)
	if err != nil {
		return nil, err
	}
	defer s.closeOn(&err)
	p := &Postgres{Server: s, opts: opts}

	settings := map[string]string{
		"listen_addresses": "127.0.0.1", "port": strconv.Itoa(s.Port), "unix_socket_directories": s.Dir,
		"max_connections": "200", "shared_buffers": "32MB", "timezone": "UTC", "dynamic_shared_memory_type": "mmap",
	}
	files := map[string]string{"password": opts.Password + "\n"}
	setup := []string{initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"}
	connection, method := "host", "trust"
	if opts.Password != "" {
		setup, method = append(setup, "--pwfile=password"), "scram-sha-256"
	}
	if opts.TLS != nil {
		connection, files["cert.pem"], files["key.pem"] = "hostssl", opts.TLS.certPEM, opts.TLS.keyPEM
		settings["ssl"], settings["ssl_cert_file"], settings["ssl_key_file"] = "on", s.path("cert.pem"), s.path("key.pem")
	}
	if err := s.writeFiles(files); err != nil {
		return nil, err
	}
	if err := s.run(setup...); err != nil {
		return nil, err
	}
	// In the file and not in flags, so that ALTER SYSTEM can override them.
	err = s.writeFiles(map[string]string{
		"data/postgresql.conf": strings.Join(opts.settings("%s = '%s'\n", settings), ""),
		"data/pg_hba.conf":     fmt.Sprintf("local all all trust\nlocal replication all trust\n%s all all 127.0.0.1/32 %s\n", connection, method),
	})
	if err != nil {
		return nil, err
	}
	s.argv = []string{filepath.Join(filepath.Dir(initdb), "postgres"), "-D", s.path("data")}
	s.ready = func(ctx context.Context) error { return execPostgres(ctx, p.URL(), "SELECT") }
	return p, s.Restart()
}

// Copy starts a physical copy of the server: a hot standby that follows it, or
// else a clone that takes writes.
func (p *Postgres) Copy(standby bool) (_ *Postgres, err error) {
	s, err := newServer("postgres", "postgres", syscall.SIGINT, syscall.SIGQUIT)
	if err != nil {
		return nil, err
	}
	defer s.closeOn(&err)
	backup := []string{p.Program("pg_basebackup"), "-D", "data", "--no-sync", "--checkpoint=fast",
		"-U", "postgres", "-h", p.Dir, "-p", strconv.Itoa(p.Port)}
	if standby {
		backup = append(backup, "--write-recovery-conf")
	}
	if err := s.run(backup...); err != nil {
		return nil, err
	}
	c := &Postgres{Server: s, opts: p.opts}
	s.argv = []string{p.argv[0], "-D", s.path("data"), "-p", strconv.Itoa(s.Port), "-k", s.Dir}
	s.ready = func(ctx context.Context) error { return execPostgres(ctx, c.URL(), "SELECT") }
	return c, s.Restart()
}

// Program returns the path of a program of the server's version, such as pg_dump.
func (p *Postgres) Program(name string) string { return filepath.Join(filepath.Dir(p.argv[0]), name) }

// CrashBackend kills one backend, and waits until the server has recovered. The
// postmaster lives on, so its start time stays the same.
func (p *Postgres) CrashBackend() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	const recovering = "all server processes terminated; reinitializing"
	before := strings.Count(p.Log(), recovering)
	if err := syscall.Kill(int(conn.PID()), syscall.SIGKILL); err != nil {
		return err
	}
	for strings.Count(p.Log(), recovering) == before || p.ready(ctx) != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("the server did not recover:\n%s", p.Log())
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

// URL names the database postgres, as the superuser.
func (p *Postgres) URL() string { return p.DatabaseURL("postgres") }

// DatabaseURL names a database, as the superuser.
func (p *Postgres) DatabaseURL(database string) string {
	query := "sslmode=disable"
	if p.opts.TLS != nil {
		query = "sslmode=verify-full&sslrootcert=" + p.opts.TLS.CertFile
	}
	u := url.URL{Scheme: "postgres", User: userinfo("postgres", p.opts.Password), Host: p.Addr, Path: "/" + database, RawQuery: query}
	return u.String()
}

// Exec runs statements in the database postgres.
func (p *Postgres) Exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return execPostgres(ctx, p.URL(), sql)
}

// NewDatabase creates an empty database and returns its URL.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprintf("test%d", p.databases.Add(1))
	Check(t, p.Exec("CREATE DATABASE "+name))
	return p.DatabaseURL(name)
}

func execPostgres(ctx context.Context, url, sql string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

func userinfo(name, password string) *url.Userinfo {
	if password == "" {
		return url.User(name)
	}
	return url.UserPassword(name, password)
}

// PgBouncerOptions configure a PgBouncer.
type PgBouncerOptions struct {
	Upstream string            // host:port of the server behind it
	User     string            // the one user it lets in, unchecked; default postgres
	Password string            // that it gives to Upstream
	Settings map[string]string // pool_mode is transaction unless set here
}

// StartPgBouncer starts a pooler for every database of opts.Upstream.
func StartPgBouncer(opts PgBouncerOptions) (_ *Server, err error) {
	program, err := Find("pgbouncer")
	if err != nil {
		return nil, err
	}
	s, err := newServer("pgbouncer", "postgres", syscall.SIGTERM, syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	defer s.closeOn(&err)
	if opts.User == "" {
		opts.User = "postgres"
	}
	host, port, _ := strings.Cut(opts.Upstream, ":")
	lines := Options{Settings: opts.Settings}.settings("%s = %s\n", map[string]string{
		"listen_addr": "127.0.0.1", "listen_port": strconv.Itoa(s.Port), "unix_socket_dir": "",
		"auth_type": "trust", "auth_file": s.path("users.txt"), "pool_mode": "transaction", "max_client_conn": "500",
	})
	quote := strings.NewReplacer(`"`, `""`).Replace
	err = s.writeFiles(map[string]string{
		"users.txt":     `"` + quote(opts.User) + `" "` + quote(opts.Password) + "\"\n",
		"pgbouncer.ini": fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\n%s", host, port, strings.Join(lines, "")),
	})
	if err != nil {
		return nil, err
	}
	s.argv = []string{program, "pgbouncer.ini"}
	s.ready = func(ctx context.Context) error { return dial(ctx, s.Addr) }
	return s, s.Restart()
}
