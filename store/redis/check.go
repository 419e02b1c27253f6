package redis

import (
	"context"
	"errors"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/seqwire/seqwire/internal/storekit"
)

// check runs on each new connection, since a server may restart with other settings.
func (k *keyspace) check(ctx context.Context, conn *goredis.Conn, allowUnsafe bool) error {
	// No access list can deny HELLO.
	hello, err := conn.Hello(ctx, 2, "", "", "").Result()
	switch {
	case err != nil:
		return fmt.Errorf("ask whether the server is a primary: %w", err)
	case hello["mode"] != "standalone":
		return errors.New("the server is part of Redis Cluster or is a Sentinel; name a single primary")
	case hello["role"] != "master":
		return errors.New("the server is a replica, whose reads are stale; name the primary")
	case allowUnsafe:
		return nil
	}

	var unsafe storekit.UnsafeError
	for _, want := range [][2]string{
		{"appendonly", "yes"},
		{"appendfsync", "always"},
		{"no-appendfsync-on-rewrite", "no"},
		{"maxmemory-policy", "noeviction"},
	} {
		reply, err := conn.ConfigGet(ctx, want[0]).Result()
		if err != nil && !refused(err) {
			return err
		}
		value, shown := reply[want[0]]
		if !shown {
			value = "hidden from CONFIG GET"
		}
		unsafe.Require(want[0], value, want[1])
	}

	// Each Sentinel subscribes to this channel on the servers it may fail over.
	const channel = "__sentinel__:hello"
	switch listeners, err := conn.PubSubNumSub(ctx, channel).Result(); {
	case refused(err):
		unsafe.Add("PUBSUB NUMSUB, which shows whether Sentinel watches it, is refused: %v", err)
	case err != nil:
		return err
	case listeners[channel] > 0:
		unsafe.Add("Sentinel watches it (%d found), and may promote a replica that is behind", listeners[channel])
	}
	if err := unsafe.Err(); err != nil {
		return err
	}
	return k.checkLasting(ctx, conn)
}

// refused reports whether the server turned a command down, as opposed to being
// unable to answer just now.
func refused(err error) bool {
	_, answered := errors.AsType[goredis.Error](err)
	return answered && !goredis.HasErrorPrefix(err, "LOADING") && !goredis.HasErrorPrefix(err, "BUSY")
}

// checkLasting checks that the settings, which are safe now, will be after a
// restart. A server that restarts without appendonly ignores its file.
//
// Redis shows whether CONFIG SET has run, but not what it set. So a server
// process that passes is noted in a key, and may be tuned freely from then on.
func (k *keyspace) checkLasting(ctx context.Context, conn *goredis.Conn) error {
	var unsafe storekit.UnsafeError
	info, err := conn.InfoMap(ctx, "all").Result()
	if err != nil && !refused(err) {
		return err
	}
	process := info["Server"]["run_id"]
	if process == "" || len(info["Persistence"]) == 0 {
		unsafe.Add("INFO, which shows whether its settings outlast a restart, is refused or incomplete")
		return unsafe.Err()
	}
	key := k.prefix + "checked"
	passed, err := conn.Get(ctx, key).Result()
	switch {
	case passed == process:
		return nil
	case err != nil && !errors.Is(err, goredis.Nil):
		return err
	}

	commands, file := info["Commandstats"], info["Persistence"]
	writing := file["aof_rewrite_in_progress"] != "0" || file["aof_rewrite_scheduled"] != "0"
	// Redis 6 counts CONFIG as one command. There the sign is that the file has
	// been rewritten, as it is when appendonly is turned on.
	_, redis6 := commands["cmdstat_config"]
	switch {
	case redis6 && (writing || file["aof_last_rewrite_time_sec"] != "-1"):
		unsafe.Add("Redis 6 cannot show that it was started with appendonly; put the settings in its file and restart it")
	case !succeeded(commands["cmdstat_config|set"]) && !succeeded(commands["cmdstat_config|resetstat"]):
	case !succeeded(commands["cmdstat_config|rewrite"]):
		unsafe.Add("its settings may have been made by CONFIG SET, and be gone after a restart; run CONFIG REWRITE, or put them in its file and restart it")
	case writing:
		return storekit.Down(errors.New("the server is still writing its append-only file"))
	}
	if err := unsafe.Err(); err != nil {
		return err
	}
	// A server that is out of memory refuses this, and can still be read.
	if err := conn.Set(ctx, key, process, 0).Err(); !refused(err) {
		return err
	}
	return nil
}

// succeeded reads a command's line of INFO, and reports whether any call worked.
func succeeded(stats string) bool {
	var calls, micros, rejected, failed int64
	var each float64
	_, _ = fmt.Sscanf(stats, "calls=%d,usec=%d,usec_per_call=%f,rejected_calls=%d,failed_calls=%d", &calls, &micros, &each, &rejected, &failed) // no line, no calls
	return calls > failed
}
