package clients

import (
	"fmt"
	"testing"

	"gorm.io/gorm"

	. "github.com/seqwire/seqwire/e2e/harness"
)

type Event struct {
	ID   int64 `gorm:"primaryKey;autoIncrement:false;default:snowflake_id()"`
	Name string
}

type Order struct {
	ID   int64 // a bigserial
	Name string
}

func (e Event) String() string { return fmt.Sprintln("events", e.Name, e.ID) }
func (o Order) String() string { return fmt.Sprintln("orders", o.Name, o.ID) }

func gormInserts[M fmt.Stringer](t *testing.T, db *gorm.DB, round string, named func(string) M) (printed string) {
	t.Helper()
	rows := make([]M, ormRows)
	for i := range rows {
		rows[i] = named(fmt.Sprint(round, i+1))
	}
	Must(t, db.Create(&rows[0]).Error)
	Must(t, db.Create(rows[1:3]).Error)
	Must(t, db.Save(rows[3:]).Error) // an upsert
	for _, row := range rows {
		printed += row.String()
	}
	return printed
}

func TestORMGORM(t *testing.T) {
	testORM(t, []string{"orders"}, func(address, round string) string {
		db, _ := openGORM(t, address)
		Must(t, db.AutoMigrate(&Event{}, &Order{}))
		return gormInserts(t, db, round, func(name string) Event { return Event{Name: name} }) +
			gormInserts(t, db, round, func(name string) Order { return Order{Name: name} })
	})
}
