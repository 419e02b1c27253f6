package clients

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// A client that names two nodes uses the first, and the second while the first
// is dead or draining.
func TestClientsFailOver(t *testing.T) {
	t.Parallel()
	const ask = "SELECT snowflake_worker(snowflake_id()) || ' ' || nextval('orders')"
	for name, draw := range map[string]func(t *testing.T, address string) string{
		"libpq": func(t *testing.T, address string) string {
			return Psql(t, address+"?target_session_attrs=read-write", "-c", ask).OK(t)
		},
		"pgx": func(t *testing.T, address string) string {
			return Value[string](t, Connect(t, address+"?target_session_attrs=read-write"), ask)
		},
		"pgJDBC": func(t *testing.T, address string) string {
			return RunJDBC(t, "host", address+"?targetServerType=primary")
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := SharedPostgres(t).NewDatabase(t)
			first := StartNode(t, "--store", store, "--worker-id", "1", "--drain-timeout", "10m", "--upstream", store)
			second := StartNode(t, "--store", store, "--worker-id", "2")
			MustExec(t, Connect(t, first.URL()), "CREATE SEQUENCE orders")
			seen := map[int64]bool{}
			wantWorker := func(when string, want int) {
				t.Helper()
				var worker int
				var id int64
				_, err := fmt.Sscan(draw(t, "postgres://postgres@"+first.Addr+","+second.Addr+"/seqwire"), &worker, &id)
				Must(t, err)
				WantEqual(t, "the worker "+when, worker, want)
				WantEqual(t, "a repeated ID "+when, seen[id], false)
				seen[id] = true
			}
			wantWorker("with both up", 1)
			first.Kill()
			wantWorker("after a kill", 2)
			first.Restart()
			wantWorker("after a restart", 1)

			drain := func(when, heldOpen string) {
				t.Helper()
				holder := Connect(t, heldOpen)
				MustExec(t, holder, "BEGIN") // keeps the node draining
				first.Signal(syscall.SIGTERM)
				Eventually(t, func() error {
					if TryConnect(t, first.URL()) == nil {
						return errors.New("the draining node takes connections")
					}
					return nil
				})
				wantWorker(when, 2)
				MustExec(t, holder, "COMMIT")
				first.Stop()
			}
			drain("while the listener is closed", first.URL())
			first.Restart()
			// A relayed session keeps the listener open, so clients get 57P03.
			drain("while logins are refused", first.Via(store))
		})
	}
}
