package snowflake

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func cached(t *testing.T, s *faultstore.Store) *machine {
	t.Helper()
	m := newMachine(t, s, Config{Shared: true})
	m.disk = &memDisk{}
	m.mustStart()
	return m
}

func TestResumeWhileTheStoreIsDown(t *testing.T) {
	for _, end := range []string{"crash", "stop"} {
		bubble(t, end, func(t *testing.T) {
			m := cached(t, faultstore.New())
			pass(5 * time.Minute)
			last := m.next()
			worker := m.parts(last).Worker
			m.storeDown()
			if end == "stop" {
				wantError(t, m.Close(t.Context()), nil, "stay cached")
			}
			m.crash()
			m.clock.step(-time.Second)
			m.mustStart()
			last = m.nextAfter(last)

			pass(6 * time.Minute)
			m.refuses(ErrUnavailable)
			m.storeUp()
			pass(retryInterval)
			if got := m.parts(m.nextAfter(last)).Worker; got != worker {
				t.Errorf("worker %d became %d", worker, got)
			}
		})
	}
}

func TestReleasedWorkerIsNotResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := cached(t, faultstore.New())
		last := m.next()
		worker := m.parts(last).Worker
		m.store.SetHook(func(op faultstore.Op) faultstore.Fault {
			if op.Write() {
				return faultstore.Fault{Outcome: faultstore.LoseReply}
			}
			return faultstore.Fault{}
		})
		wantError(t, m.Close(t.Context()), nil, "not released")
		m.storeDown()
		m.mustStart()
		m.refuses(ErrUnavailable)
		m.storeUp()
		pass(retryInterval)
		if got := m.parts(m.nextAfter(last)).Worker; got != worker {
			t.Errorf("worker %d became %d", worker, got)
		}
	})
}

func TestCacheBelongsToOneStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := cached(t, faultstore.New())
		last := m.next()
		m.crash()
		m.store = faultstore.New()
		m.cfg.Store, m.cfg.StoreName = m.store, "another"
		m.storeDown()
		wantError(t, m.start(), ErrUnavailable)
		m.storeUp()
		m.clock.step(-time.Minute)
		wantError(t, m.start(), ErrClockBehind, cacheName)
		m.clock.step(time.Minute - time.Second)
		m.mustStart()
		m.nextAfter(last)
	})
}

func TestFullDiskStopsIssuing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := cached(t, faultstore.New())
		m.disk.setFault(fullDisk)
		pass(2 * shortLead)
		m.refuses(errDiskFull)
		m.disk.setFault(nil)
		pass(shortInterval)
		m.next()
	})
}

func TestIdleCacheIsWrittenOnlyForNewCeilings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := cached(t, faultstore.New())
		pass(20 * time.Minute)
		before := m.disk.writes.Load()
		pass(10 * time.Minute)
		if writes := m.disk.writes.Load() - before; writes > 21 {
			t.Errorf("%d writes in ten minutes", writes)
		}
	})
}

// A clone of a running machine passes every check of the cache file.
func TestTwinIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		a := cached(t, s)
		b := newMachine(t, s, a.cfg)
		synctest.Wait()
		b.disk = a.disk.clone()
		b.mustStart()
		pass(sharedInterval)
		a.wantLog("a clone")
		if wa, wb := a.parts(a.next()).Worker, b.parts(b.next()).Worker; wa == wb {
			t.Errorf("both are on worker %d", wa)
		}
	})
}

func TestCacheDirectory(t *testing.T) {
	if bootID() == "" && machineID() == "" {
		t.Skip("this system has no worker cache")
	}
	s := faultstore.New()
	start := func(t *testing.T, dir string) (*machine, error) {
		m := newMachine(t, s, Config{Shared: true, CacheDir: dir})
		m.cfg.Clock = nil
		return m, m.start()
	}
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		tamper  func(t *testing.T, dir string, data []byte) string
		resumed bool
	}{
		"untouched": {func(_ *testing.T, dir string, _ []byte) string { return dir }, true},
		"copied": {func(t *testing.T, dir string, _ []byte) string {
			other := t.TempDir()
			must(t, os.CopyFS(other, os.DirFS(dir)))
			return other
		}, false},
		"restored in place": {func(t *testing.T, dir string, data []byte) string {
			time.Sleep(shortLead + 100*time.Millisecond) // the file system's clock cannot be moved
			must(t, os.WriteFile(filepath.Join(dir, cacheName), data, 0o600))
			return dir
		}, false},
		"on another machine": {func(t *testing.T, dir string, _ []byte) string {
			d := &diskCache{dir: dir, boot: bootID(), machine: machineID()}
			r, _ := d.read()
			d.boot, d.machine = "another boot", "another machine"
			must(t, d.write(r))
			return dir
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			a, err := start(t, dir)
			must(t, err)
			_, err = start(t, dir)
			wantError(t, err, nil, "in use by another process")
			holder := a.Status().Holder
			a.crash()
			data, err := os.ReadFile(filepath.Join(dir, cacheName))
			must(t, err)

			b, err := start(t, c.tamper(t, dir, data))
			must(t, err)
			if resumed := b.Status().Holder == holder; resumed != c.resumed {
				t.Fatalf("resumed: %v", resumed)
			}
			if !c.resumed {
				b.wantLog("copied, moved or restored")
			}
		})
	}

	t.Run("damaged", func(t *testing.T) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, cacheName), bytes.Repeat([]byte{0}, 100), 0o600))
		if _, err := start(t, dir); !errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestCallerWaitsQuietlyForASlowStoreOrDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, faultstore.New(), Config{Shared: true})
		m.disk = &memDisk{}
		m.mustStart()
		m.Suspend(errors.New("drift"))
		pass(time.Minute)
		m.store.SetFault(faultstore.Fault{Delay: time.Second})
		m.Suspend(nil)
		m.next()

		m.storeUp()
		pass(2 * idleAfter)
		m.disk.delay.Store(int64(500 * time.Millisecond))
		calls := m.store.Calls(faultstore.Get)
		m.next()
		if more := m.store.Calls(faultstore.Get) - calls; more > 2 {
			t.Errorf("%d reads of the store while waiting for the disk", more)
		}
	})
}
