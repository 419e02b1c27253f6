package recovery

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/snowflake"
)

// workerPrefix starts the key of the note of a holder's latest reservation of a worker.
const workerPrefix = "worker/"

// SnowflakeWitness takes a generator's evidence to the data directory.
type SnowflakeWitness struct{ *evidence.Witness }

// Note implements [snowflake.Witness].
func (w SnowflakeWitness) Note(ctx context.Context, r snowflake.Reservation, sync bool) error {
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	note := evidence.Note{Key: workerPrefix + strconv.Itoa(r.Worker) + "/" + r.Holder, Value: value}
	if sync {
		return w.Commit(ctx, note)
	}
	return w.Jot(note)
}
