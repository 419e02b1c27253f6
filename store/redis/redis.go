// Package redis keeps each record in a Redis hash, seqwire:NAMESPACE:record:KEY,
// and their keys in a sorted set, seqwire:NAMESPACE:keys.
//
// Each write is one script, sent once, to a primary that syncs its append-only
// file before it replies. Redis replicates asynchronously, so a failover can
// lose acknowledged writes.
package redis

import (
	"context"
	"fmt"
	"strconv"

	goredis "github.com/redis/go-redis/v9"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

type keyspace struct {
	client *goredis.Client
	prefix string // seqwire:NAMESPACE:
}

// An empty version stands for no record. Versions stay strings, since Lua's
// numbers hold only 53 bits. A script that fails is not undone, so the index is
// written first and cleared last: it may name too much, but never too little.
var writeScript = goredis.NewScript(`
local record, index = KEYS[1], KEYS[2]
local key, old, new, value = unpack(ARGV)
if old == '' then
	if redis.call('EXISTS', record) == 1 then return 0 end
elseif redis.call('HGET', record, 'version') ~= old then
	return 0
end
if new == '' then
	redis.call('DEL', record)
	redis.call('ZREM', index, key)
else
	redis.call('ZADD', index, 0, key)
	redis.call('HSET', record, 'version', new, 'value', value)
end
return 1`)

func (k *keyspace) index() string          { return k.prefix + "keys" }
func (k *keyspace) hash(key string) string { return k.prefix + "record:" + key }

func (k *keyspace) Get(ctx context.Context, key string) (store.Record, error) {
	fields, err := k.client.HGetAll(ctx, k.hash(key)).Result()
	if err != nil {
		return store.Record{}, err
	}
	if len(fields) == 0 {
		return store.Record{}, store.ErrNotFound
	}
	return k.record(key, fields)
}

func (k *keyspace) record(key string, fields map[string]string) (store.Record, error) {
	value, ok := fields["value"]
	version, err := strconv.ParseInt(fields["version"], 10, 64)
	if !ok || err != nil || version == 0 {
		return store.Record{}, fmt.Errorf("hash %q is damaged: it needs a value and a version", k.hash(key))
	}
	return store.Record{Key: key, Value: []byte(value), Version: store.Version(version)}, nil
}

func (k *keyspace) List(ctx context.Context, prefix string) (list []store.Record, err error) {
	span := goredis.ZRangeArgs{Key: k.index(), ByLex: true, Start: "[" + prefix, Stop: "(" + storekit.PrefixEnd(prefix), Count: storekit.PageRecords}
	for {
		keys, err := k.client.ZRangeArgs(ctx, span).Result()
		if err != nil {
			return nil, err
		}
		pipe := k.client.Pipeline()
		replies := make([]*goredis.MapStringStringCmd, len(keys))
		for i, key := range keys {
			replies[i] = pipe.HGetAll(ctx, k.hash(key))
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return nil, err
		}
		for i, reply := range replies {
			if len(reply.Val()) == 0 {
				continue // deleted since the index was read
			}
			rec, err := k.record(keys[i], reply.Val())
			if err != nil {
				return nil, err
			}
			list = append(list, rec)
		}
		if len(keys) < storekit.PageRecords {
			return list, nil
		}
		span.Start = "(" + keys[len(keys)-1]
	}
}

func (k *keyspace) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	version := storekit.NewVersion()
	return version, k.write(ctx, key, "", decimal(version), value)
}

func (k *keyspace) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	version := storekit.NewVersion()
	return version, k.write(ctx, key, decimal(old), decimal(version), value)
}

func (k *keyspace) Delete(ctx context.Context, key string, old store.Version) error {
	return k.write(ctx, key, decimal(old), "", nil)
}

func (k *keyspace) Close() error { return k.client.Close() }

func decimal(v store.Version) string { return strconv.FormatInt(int64(v), 10) }

func (k *keyspace) write(ctx context.Context, key, old, next string, value []byte) error {
	written, err := writeScript.Run(ctx, k.client, []string{k.hash(key), k.index()}, key, old, next, value).Bool()
	if err == nil && !written {
		return store.ErrConflict
	}
	return err
}
