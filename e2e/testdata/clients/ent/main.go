// Command ent runs ent's start-up migration, as client.Schema.Create does.
//
//	ent URL plain|delegated COLUMN...
//
// With "delegated" it uses the hook that docs/guides/delegation.md gives.
package main

import (
	"context"
	"database/sql"
	"log"
	"os"

	atlas "ariga.io/atlas/sql/schema"
	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	"entgo.io/ent/dialect/sql/schema"
	"entgo.io/ent/schema/field"
	_ "github.com/lib/pq"
)

func keepRanges(next schema.Differ) schema.Differ {
	return schema.DiffFunc(func(current, desired *atlas.Schema) ([]atlas.Change, error) {
		for _, table := range desired.Tables {
			if old, ok := current.Table(table.Name); ok {
				have, _ := old.Column("id")
				if want, ok := table.Column("id"); ok && have != nil {
					want.Attrs = have.Attrs
				}
			}
		}
		return next.Diff(current, desired)
	})
}

func main() {
	db, err := sql.Open("postgres", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var options []schema.MigrateOption
	if os.Args[2] == "delegated" {
		options = append(options, schema.WithDiffHook(keepRanges))
	}
	users := schema.NewTable("users").AddPrimary(&schema.Column{Name: "id", Type: field.TypeInt, Increment: true})
	for _, name := range os.Args[3:] {
		users.AddColumn(&schema.Column{Name: name, Type: field.TypeString, Nullable: true})
	}
	migration, err := schema.NewMigrate(entsql.OpenDB(dialect.Postgres, db), options...)
	if err == nil {
		err = migration.Create(context.Background(), users)
	}
	if err != nil {
		log.Fatal(err)
	}
}
