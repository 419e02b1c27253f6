package server

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/install"
	"github.com/seqwire/seqwire/internal/proxy"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// A paused virtual machine loses time by every clock it has, so its proxy still
// believes what it read before the release.
func TestReleaseStopsAProxyWhoseClocksStoodStill(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, pg := t.Context(), testenv.Start(t, testenv.StartPostgres, testenv.Options{})
	s, err := New(Config{Listen: []string{"127.0.0.1:0"}, DataDir: t.TempDir(), Upstream: "postgres://" + pg.Addr})
	must(err)
	frozen := time.Now()
	s.proxy, err = proxy.New(proxy.Config{Upstream: s.cfg.Upstream, Registry: s.node.registry, Snowflakes: s.node.snowflakes,
		Key: s.node.proxyKey, StoreID: s.node.storeID, Trust: true, Now: func() time.Time { return frozen }})
	must(err)
	go func() { _ = s.Serve() }()
	defer func() { must(s.Shutdown(context.Background())) }()

	directURL := pg.NewDatabase(t)
	proxiedURL := strings.Replace(directURL, pg.Addr, s.Addr().String(), 1)
	direct, err := pgx.Connect(ctx, directURL)
	must(err)
	defer direct.Close(ctx)
	_, err = direct.Exec(ctx, "CREATE TABLE t (id bigserial); CREATE SEQUENCE unused")
	must(err)

	cfg, err := sqlclient.ParseURL(proxiedURL)
	must(err)
	store, err := sqlclient.Dial(ctx, cfg)
	must(err)
	defer store.Close(ctx)
	callback, err := install.NewCallback(&cfg.Config, "")
	must(err)
	cfg, err = sqlclient.ParseURL(directURL) // past the proxy, so that it hears of no DDL
	must(err)
	db, err := install.Open(ctx, cfg, install.Options{})
	must(err)
	defer db.Close(ctx)
	must(db.Install(ctx, install.Installation{Store: store, Callback: callback, Timeout: time.Minute}))
	must(db.Adopt(ctx, store, install.Adoption{}))

	type issue struct {
		sequence string
		id       int64
	}
	issued := map[issue]bool{}
	draw := func(conn *pgx.Conn, sequence, sql string) {
		i := issue{sequence: sequence}
		must(conn.QueryRow(ctx, sql).Scan(&i.id))
		if issued[i] {
			t.Errorf("%s gave %d again", sql, i.id)
		}
		issued[i] = true
	}
	paths := [][2]string{
		{"t", "INSERT INTO t DEFAULT VALUES RETURNING id"}, {"t", "SELECT nextval('t_id_seq')"}, {"unused", "SELECT nextval('unused')"},
	}
	conns := make([]*pgx.Conn, len(paths))
	for i, path := range paths {
		conns[i], err = pgx.Connect(ctx, proxiedURL)
		must(err)
		defer conns[i].Close(ctx)
		if path[0] == "unused" {
			_, err = conns[i].Prepare(ctx, path[1], path[1])
			must(err)
		} else {
			draw(conns[i], path[0], path[1])
		}
	}
	if stats := s.proxy.Stats(); stats.DepositValues != 1 || stats.LocalValues != 1 {
		t.Fatalf("the proxy did not draw for itself: %+v", stats)
	}

	must(db.Release(ctx, store, install.Handback{}))
	for i, path := range paths {
		draw(direct, path[0], path[1])
		draw(conns[i], path[0], path[1])
	}
}
