package transfer

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/storekit"
)

// maxNameBytes is where PostgreSQL cuts a name short. Two longer tags could
// become one sequence.
const maxNameBytes = 63

const leafConnectTimeout = 10 * time.Second

// readLeaf reads the table of Meituan's Leaf, which has a row for each tag.
func readLeaf(ctx context.Context, url, table string, pick *picker) ([]sequence.Sequence, error) {
	db, err := openMySQL(url)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, "SELECT biz_tag, max_id, step, COALESCE(description, '') FROM `"+
		strings.ReplaceAll(table, "`", "``")+"` ORDER BY biz_tag")
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", table, err)
	}
	defer rows.Close()
	var sequences []sequence.Sequence
	var problems []error
	for rows.Next() {
		s := sequence.Sequence{Name: sequence.Name{Schema: "public"}, Spec: kind.Spec{Kind: kind.Plain},
			Type: "bigint", Start: 1, Increment: 1, Min: 1, Max: math.MaxInt64}
		if err := rows.Scan(&s.Name.Name, &s.Last, &s.Cache, &s.Comment); err != nil {
			return nil, fmt.Errorf("reading %s: %w", table, err)
		}
		// Leaf has served values below max_id, so max_id itself is the next.
		s.Last, s.Cache = max(s.Last, 1), max(s.Cache, 1)
		s.Comment = strings.ReplaceAll(s.Comment, "\x00", "")
		switch tag := s.Name.Name; {
		case pick.rejects(s):
		case tag == "" || len(tag) > maxNameBytes || strings.Contains(tag, "\x00"):
			problems = append(problems, fmt.Errorf("tag %q cannot be a sequence's name, which has 1 to %d bytes; rename it, or leave it out with --only", tag, maxNameBytes))
		default:
			sequences = append(sequences, s)
		}
	}
	return sequences, errors.Join(append(problems, rows.Err())...)
}

func openMySQL(url string) (*sql.DB, error) {
	target, err := storekit.ParseTarget(url, "3306", "mysql", "mariadb")
	if err != nil {
		return nil, err
	}
	if target.Path == "" || len(target.Addrs) != 1 {
		return nil, errors.New("name the primary and its database, as in mysql://user@host/database")
	}
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.TLS, cfg.Timeout = "tcp", target.Addrs[0], target.TLS, leafConnectTimeout
	cfg.User, cfg.Passwd, cfg.DBName = target.User, target.Password, target.Path
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
