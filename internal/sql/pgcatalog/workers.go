package pgcatalog

import (
	"context"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/snowflake"
)

// reserveWorker is seqwire.reserve_worker(holder, database, layout, epoch, clock, worker, timeout),
// by which a database gets a snowflake worker or keeps it. The times are in
// milliseconds. It returns [snowflake.DatabaseWorker.Bounds].
func reserveWorker(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
	switch layout := c.catalog.Layout; {
	case !c.Admin() && !holders.IsCredential(c.User()):
		return datum.Null, sqlerr.New(codes.InsufficientPrivilege, "only a database's callback or an admin may reserve a snowflake worker")
	case args[2].Text() != layout.String() || args[3].Int() != layout.EpochMillis:
		return datum.Null, sqlerr.New(codes.ObjectNotInPrerequisiteState, "the database's snowflake layout or epoch is not the store's").
			WithHint(`Run "seqwire install" on the database.`)
	}
	if err := c.Scope().NeedPrivateLink(); err != nil {
		return datum.Null, err
	}
	generator := c.catalog.Snowflakes
	ctx, cancel := context.WithTimeout(ctx, time.Duration(args[6].Int())*time.Millisecond)
	defer cancel()
	w, err := generator.ReserveForDatabase(ctx, snowflake.DatabaseRequest{
		Holder: args[0].Text(), Database: args[1].Text(), Clock: time.UnixMilli(args[4].Int()), Worker: int(args[5].Int()),
	})
	if err != nil && generator.Status().Err == nil {
		// This code tells the database that it can fetch its IDs from this node.
		return datum.Null, sqlerr.New(codes.ConfigurationLimitExceeded, "%v", err)
	}
	return arrayOf(w.Bounds(generator.Layout()), datum.NewInt[int64]), err
}

// databaseWorkers returns the rows of seqwire.nodes for the workers that databases hold.
func databaseWorkers(call *eval.Call) (rows []record, _ error) {
	held, err := connOf(call).catalog.Snowflakes.DatabaseWorkers(call.Ctx)
	for _, w := range held {
		rows = append(rows, record{
			"node": datum.NewText(w.Holder), "database": datum.NewText(w.Database), "ceiling": timeOrNull(w.Ceiling),
			"worker": datum.NewInt(w.Worker), "workers": arrayOf([]int{w.Worker}, datum.NewInt[int]),
			"live": datum.NewBool(true), "drifted": datum.NewBool(false), "self": datum.NewBool(false),
		})
	}
	return rows, err
}
