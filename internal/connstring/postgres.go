package connstring

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// defaultUser logs in when neither the string, PGUSER nor the system gives a
// name. The system has none in a container without /etc/passwd.
const defaultUser = "seqwire"

// Postgres reads a connection string to PostgreSQL or to seqwire as libpq does,
// with the environment and the passfile.
func Postgres(text string) (*pgx.ConnConfig, error) {
	pool, err := Pool(text)
	if err != nil {
		return nil, err
	}
	return pool.ConnConfig, nil
}

// Pool is Postgres for a pool, which calls Refresh before each connection.
func Pool(text string) (*pgxpool.Config, error) {
	u, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if u.Scheme != "postgres" {
		return nil, errors.New("the URL must start with postgres://")
	}
	pool, err := pgxpool.ParseConfig(u.keywords())
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = u.String()
	}
	if err != nil {
		return nil, err
	}
	pool.ConnConfig.User = cmp.Or(pool.ConnConfig.User, defaultUser)
	pool.BeforeConnect = Refresh
	if err := applyLibpqParams(&pool.ConnConfig.Config); err != nil {
		return nil, err
	}
	return pool, nil
}

// Refresh reads the passfile and the certificates of cfg again, so that renewed
// ones take effect. It keeps what callers set: the database, settings and hooks.
func Refresh(_ context.Context, cfg *pgx.ConnConfig) error {
	fresh, err := Postgres(cfg.ConnString())
	if err != nil {
		return err
	}
	old := cfg.Config
	cfg.Config = fresh.Config // whole, since pgx keeps the client's certificate in a private field
	cfg.Database, cfg.RuntimeParams, cfg.ConnectTimeout = old.Database, old.RuntimeParams, old.ConnectTimeout
	cfg.DialFunc, cfg.ValidateConnect, cfg.OnNotice = old.DialFunc, old.ValidateConnect, old.OnNotice
	return nil
}

// Hosts returns each host of cfg once, in order.
func Hosts(cfg *pgconn.Config) (hosts []Host) {
	for _, r := range Routes(cfg) {
		hosts = append(hosts, Host{r.Host, strconv.Itoa(int(r.Port))})
	}
	return slices.Compact(hosts)
}

// Routes lists the ways to the server. With sslmode=prefer or allow a host has two.
func Routes(cfg *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: cfg.Host, Port: cfg.Port, TLSConfig: cfg.TLSConfig}}, cfg.Fallbacks...)
}

// keywords returns the whole string, secrets last, in a form that pgx cannot read differently.
func (u *URL) keywords() string {
	params := maps.Clone(u.Params)
	hosts, ports := u.hostLists()
	if os.Getenv("PGHOST") == "" {
		hosts = cmp.Or(hosts, params["hostaddr"], os.Getenv("PGHOSTADDR"))
	}
	for name, value := range map[string]string{"host": hosts, "port": ports, "user": u.User, "password": u.Password, "dbname": u.Path} {
		if value != "" {
			params[name] = value
		}
	}
	var public, secret string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if pair := Pair(name, params[name]) + " "; slices.Contains(secretParams, name) {
			secret += pair
		} else {
			public += pair
		}
	}
	return cmp.Or(public+secret, "user=''") // postgres:// alone leaves all to the environment
}

// Pair returns one parameter as a keyword=value string has it.
func Pair(name, value string) string {
	return name + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
}
