// Package pgcatalog is what a query can see of seqwire: its functions, and
// PostgreSQL's system tables as views of the registry.
//
// A plan holds names, never sequences. Names resolve each time a query runs,
// so a cached plan needs no invalidation.
package pgcatalog

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/seqwire/seqwire/internal/cluster"
	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/ddl"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/sqlparse"
)

// Config is what a Catalog shows of the server.
type Config struct {
	Snowflakes *snowflake.Generator // reserves and lists the databases' workers

	Registry    *registry.Registry
	Cluster     *cluster.Node                                       // for seqwire.nodes; may be nil
	Recovery    *evidence.Node                                      // for seqwire.recover
	Layout      snowflake.Layout                                    // for decoding IDs; the default if zero
	Roles       func() []Role                                       // the users of the auth file; may be nil
	Connections func() []Connection                                 // the server's sessions; may be nil
	Findings    func(admin bool, url string) (json []byte, _ error) // for seqwire.findings
	Version     string                                              // seqwire's own

	// Guard answers seqwire.range_for, which a delegated database calls inside a migration.
	Guard func(ctx context.Context, caller holders.Credential, question string) (string, error)
}

// Role is a user who may connect.
type Role struct {
	Name  string
	Admin bool
}

// Connection is a row of pg_stat_activity and of pg_stat_ssl.
type Connection struct {
	PID                   int32
	User, Database        string
	TLSVersion, TLSCipher uint16 // as in crypto/tls; 0 without TLS
}

// Setting is a row of pg_settings.
type Setting struct {
	Name, Value, Default string
	Unit                 string
	Type                 string // bool, enum, integer, real or string
	ReadOnly             bool
}

// Prepared is a row of pg_prepared_statements.
type Prepared struct {
	Name, SQL string
	Params    []datum.Type
	Time      time.Time
	FromSQL   bool
}

// Session is the connection that a query runs on. Its methods make their own
// checks, such as for a read-only transaction.
type Session interface {
	Scope() *ddl.Scope

	Nextval(ctx context.Context, seq *registry.Sequence) (int64, error)
	Currval(seq *registry.Sequence) (int64, error)
	Lastval() (int64, error)
	Setval(ctx context.Context, seq *registry.Sequence, v int64, called bool) error
	Advance(ctx context.Context, all []registry.Advance) error
	SnowflakeID(ctx context.Context) (int64, error)

	// Setting fails with 42704 for an unknown name.
	Setting(name string) (string, error)
	// SetConfig returns the new value. A nil value resets the setting.
	SetConfig(name string, value *string, local bool) (string, error)
	Settings() []Setting
	Prepared() []Prepared

	User() string
	Database() string
	Admin() bool
	PID() int32
	TransactionStart() time.Time
	Location() *time.Location
}

// Catalog is shared by all the connections of a server.
type Catalog struct {
	Config

	started         time.Time
	uuids           uuidClock
	lastTransaction atomic.Int64 // see transactionID
}

// New returns a Catalog.
func New(cfg Config) *Catalog {
	cfg.Layout = cmp.Or(cfg.Layout, snowflake.DefaultLayout())
	return &Catalog{Config: cfg, started: time.Now()}
}

// Plan plans a query for one session. Declared holds the parameter types that
// the client gave, with 0 for those to be inferred.
func (c *Catalog) Plan(ctx context.Context, s Session, query *sqlparse.Select, declared []datum.Type) (*eval.Query, error) {
	return eval.Plan(ctx, c.Host(s), query, declared)
}

// Host returns a session's view of the catalog, for [eval.Arguments] and as
// the [datum.Env] of its parameters and rows. The session may keep it.
func (c *Catalog) Host(s Session) eval.Host { return &conn{Session: s, catalog: c} }

// conn is the [eval.Host] of a session.
type conn struct {
	Session
	catalog *Catalog

	knownRoles  map[uint32]string // see roleValue
	transaction numberedTransaction
}

// connOf returns the connection that a function or a table is used on.
func connOf(call *eval.Call) *conn { return call.Host.(*conn) }
