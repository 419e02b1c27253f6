package snowflake

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
)

// cacheRecord is what a process leaves for the next one in its directory. The
// next process may use the held workers for times after LocalCeiling. That is
// safe only if no copy of the file is in use elsewhere, which Origin lets it
// check.
type cacheRecord struct {
	Format int          `json:"format"`
	Store  string       `json:"store"`
	Layout layoutRecord `json:"layout"`
	Origin origin       `json:"origin"`

	Holder    string `json:"holder,omitempty"`
	Holds     []hold `json:"holds,omitempty"`
	Preferred []int  `json:"preferred,omitempty"`

	// LocalCeiling is at or after every ID issued from this directory.
	LocalCeiling time.Time `json:"local_ceiling"`
}

// cacheFile keeps one cacheRecord durably, for one process at a time.
type cacheFile interface {
	// read returns fs.ErrNotExist if nothing was written, and errCopied with a
	// record that was written elsewhere.
	read() (cacheRecord, error)
	write(cacheRecord) error
	close()
}

var errCopied = errors.New("it was copied, moved or restored")

// cache lets a machine resume its workers without the store.
type cache struct {
	file  cacheFile
	wake  chan struct{}
	found cacheRecord // at start, less what cannot be trusted
	known bool        // this directory has been used with this store
	saved cacheRecord
}

func openCache(cfg Config) (*cache, error) {
	file, err := lockCacheDir(cfg.CacheDir)
	if err != nil {
		return nil, err
	}
	return loadCache(cfg, file)
}

func loadCache(cfg Config, file cacheFile) (*cache, error) {
	c := &cache{file: file, wake: make(chan struct{}, 1)}
	c.saved = cacheRecord{Format: recordFormat, Store: fmt.Sprintf("%x", sha256.Sum256([]byte(cfg.StoreName))), Layout: cfg.Layout.record()}
	found, err := file.read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, errCopied):
		cfg.Log.Warn("not resuming the snowflake workers cached in the data directory", "reason", err, "dir", cfg.CacheDir)
		c.found.LocalCeiling = found.LocalCeiling
	case err != nil:
		file.close()
		return nil, fmt.Errorf("%w (without %s in %s, the node claims new workers)", err, cacheName, cfg.CacheDir)
	case found.Store == c.saved.Store && found.Layout == c.saved.Layout:
		c.found, c.known = found, true
	default:
		// Another store granted those holds, but IDs should still increase.
		c.found = cacheRecord{LocalCeiling: found.LocalCeiling, Preferred: found.Preferred}
	}
	return c, nil
}

// save writes a grant and a local ceiling, unless the file has them already.
func (c *cache) save(g grant, localCeiling int64) error {
	next := c.saved
	next.Holder, next.Holds, next.Preferred, next.LocalCeiling = g.holder, g.holds, g.preferred, time.UnixMilli(localCeiling).UTC()
	if next.Holder == c.saved.Holder && next.LocalCeiling.Equal(c.saved.LocalCeiling) && slices.Equal(next.Holds, c.saved.Holds) {
		return nil
	}
	if err := c.file.write(next); err != nil {
		return fmt.Errorf("%w: writing the worker cache: %w", ErrUnavailable, err)
	}
	c.saved = next
	return nil
}

// keepCache keeps the local ceiling ahead of need. It runs apart from the
// keeper, so that a store that hangs does not hold it up.
func (g *Generator) keepCache(ctx context.Context) {
	failing := false
	for sleep.UntilWoken(ctx, shortInterval, g.cache.wake) == nil {
		err := g.writeCache()
		if err != nil && !failing {
			g.cfg.Log.Error("snowflakes stop until the data directory can be written", "error", err)
		}
		failing = err != nil
	}
	_ = g.writeCache() // the last grant; an older one is as safe
}

func (g *Generator) writeCache() error {
	g.mu.Lock()
	now, held, ceiling := g.now(), g.grant, g.localCeiling
	if g.halted == nil && g.suspended == nil && !g.idle() && now.UnixMilli() <= held.ceiling+g.cfg.Layout.Unit.Milliseconds() &&
		time.UnixMilli(ceiling).Sub(now) < shortLead-shortInterval/2 {
		ceiling = now.Add(shortLead).UnixMilli()
	}
	g.mu.Unlock()

	err := g.cache.save(held, ceiling)
	g.update(func() {
		g.cacheErr = err
		if err == nil {
			g.localCeiling = ceiling
		}
	})
	return err
}
