package snowflake

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// today is what the test clocks read when a synctest bubble starts.
var today = time.Date(2026, 5, 22, 0, 0, 0, 0, time.UTC)

// testClock runs on a bubble's time, and can be stepped.
type testClock struct {
	offset atomic.Int64
	reads  atomic.Int64
}

func (c *testClock) read() (time.Time, time.Duration) {
	c.reads.Add(1)
	elapsed := time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
	return today.Add(elapsed + time.Duration(c.offset.Load())), elapsed
}

func (c *testClock) now() time.Time {
	wall, _ := c.read()
	return wall
}

func (c *testClock) step(d time.Duration) { c.offset.Add(int64(d)) }

// memDisk is a cache directory in memory.
type memDisk struct {
	mu     sync.Mutex
	data   []byte
	writes atomic.Int64
	delay  atomic.Int64
	fault  func() (lands bool, err error)
}

func (d *memDisk) read() (cacheRecord, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.data == nil {
		return cacheRecord{}, fs.ErrNotExist
	}
	return decode[cacheRecord](cacheName, d.data)
}

func (d *memDisk) write(r cacheRecord) error {
	time.Sleep(time.Duration(d.delay.Load()))
	d.mu.Lock()
	defer d.mu.Unlock()
	lands, err := true, error(nil)
	if d.fault != nil {
		lands, err = d.fault()
	}
	if lands {
		d.data, _ = json.Marshal(r)
		d.writes.Add(1)
	}
	return err
}

func (d *memDisk) close() {}

func (d *memDisk) clone() *memDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &memDisk{data: d.data}
}

func (d *memDisk) setFault(fault func() (bool, error)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
}

var errDiskFull = errors.New("no space left on device")

func fullDisk() (bool, error) { return false, errDiskFull }

// machine is one place where generators run, one after another.
type machine struct {
	t     *testing.T
	cfg   Config
	clock *testClock
	store *faultstore.Store
	disk  *memDisk // nil for no cache
	log   logBuffer
	*Generator
}

func newMachine(t *testing.T, s *faultstore.Store, cfg Config) *machine {
	m := &machine{t: t, cfg: cfg, clock: &testClock{}, store: s.Client()}
	m.cfg.Store, m.cfg.Clock, m.cfg.Log = m.store, m.clock.read, slog.New(slog.NewTextHandler(&m.log, nil))
	t.Cleanup(m.crash)
	return m
}

func started(t *testing.T, s *faultstore.Store, cfg Config) *machine {
	t.Helper()
	m := newMachine(t, s, cfg)
	m.mustStart()
	return m
}

func (m *machine) start() (err error) {
	if m.disk == nil {
		m.Generator, err = Open(context.Background(), m.cfg)
		return err
	}
	cfg, err := m.cfg.withDefaults()
	if err != nil {
		return err
	}
	c, err := loadCache(cfg, m.disk)
	if err == nil {
		m.Generator, err = open(context.Background(), cfg, c)
	}
	return err
}

func (m *machine) mustStart() {
	m.t.Helper()
	if err := m.start(); err != nil {
		m.t.Fatal(err)
	}
}

// crash ends the generator with no further write.
func (m *machine) crash() {
	if m.Generator == nil {
		return
	}
	if m.disk != nil {
		m.disk.setFault(fullDisk)
		defer m.disk.setFault(nil)
	}
	m.stop()
	m.running.Wait()
	if m.cache != nil {
		m.cache.file.close()
	}
	m.Generator = nil
}

func (m *machine) mustClose() {
	m.t.Helper()
	if err := m.Close(context.Background()); err != nil {
		m.t.Fatal(err)
	}
	m.Generator = nil
}

func (m *machine) next() int64 {
	m.t.Helper()
	id, err := m.Next(context.Background())
	if err != nil {
		m.t.Fatal(err)
	}
	return id
}

// nextAfter returns an ID, which must be above last.
func (m *machine) nextAfter(last int64) int64 {
	m.t.Helper()
	id := m.next()
	if id <= last {
		m.t.Fatalf("ID %d is not above %d", id, last)
	}
	return id
}

func (m *machine) parts(id int64) Parts {
	m.t.Helper()
	p, err := m.Layout().Decompose(id)
	if err != nil {
		m.t.Fatal(err)
	}
	return p
}

// refuses checks that Next and Status both give the error.
func (m *machine) refuses(want error, words ...string) {
	m.t.Helper()
	_, err := m.Next(context.Background())
	wantError(m.t, err, want, words...)
	wantError(m.t, m.Status().Err, want)
}

func (m *machine) storeDown() { m.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail}) }
func (m *machine) storeUp()   { m.store.SetHook(nil) }

func wantError(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v %q", err, want, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not say %q", err, word)
		}
	}
}

// pass lets time go by, and the generators finish what it sets off.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (m *machine) wantLog(words string) {
	m.t.Helper()
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	if !strings.Contains(m.log.text.String(), words) {
		m.t.Fatalf("the log does not say %q:\n%s", words, &m.log.text)
	}
}
