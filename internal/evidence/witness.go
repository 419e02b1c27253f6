// Package evidence catches a store that has lost writes.
//
// The invariant: before a node issues from a reservation, it has a note of that
// reservation in its data directory. Each data directory also has a count, kept
// both there and in a record of its own in the store, which rises after the
// reservations that it covers. No other node writes that count, so nothing that
// other nodes do can hide a loss or fake one. A store that shows a lower count
// has lost writes, and the notes above that count say which.
//
// A node that finds a loss stops, and puts a stop in the store for the others.
// Package recovery repairs the store and lifts the stop.
package evidence

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/seqwire/seqwire/store"
)

const (
	format   = 1
	stateKey = "state" // of the note that holds the state
	lockName = "evidence.lock"

	// storeTimeout bounds a write of the count. closeTimeout takes its place at
	// a stop, which can do without the store.
	storeTimeout = 10 * time.Second
	closeTimeout = 2 * time.Second

	verifyTimeout = 3 * time.Second // for two reads
)

// Config sets up a Witness.
type Config struct {
	Store   store.Store
	StoreID string // evidence about one store says nothing of another
	Shared  bool   // other nodes use the store
	Dir     string
	Address string // where clients reach this node, for people to read
	Log     *slog.Logger
}

// state is what a data directory remembers besides the notes.
type state struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Count  int64  `json:"count"` // the highest that the store has acknowledged

	Stop   string `json:"stop,omitempty"`   // why the node is stopped
	Alarm  bool   `json:"alarm,omitempty"`  // it has found a loss that it has not repaired
	Heard  string `json:"heard,omitempty"`  // the latest stop during which it has testified
	Lifted int64  `json:"lifted,omitempty"` // the number of the latest stop that it has seen lifted
}

// Witness keeps one data directory's evidence. It is safe for concurrent use.
type Witness struct {
	cfg   Config
	id    string
	host  string
	isNew bool
	lock  *os.File
	file  *noteFile

	stopped  atomic.Pointer[error]
	verified atomic.Bool // the store has been compared with the state
	failing  atomic.Bool // the last write to the disk failed

	turn    chan struct{} // holds a token while the count is being written
	version store.Version // of the node's record, or 0 if unknown; needs the turn

	mu      sync.Mutex
	state   state
	next    int64           // the count that the next write will have
	batch   *batch          // waits for the turn
	dirty   bool            // there are notes that no count covers
	mustSay bool            // and a loss of one would not show in the record that it is about
	opening map[string]Note // as Open read them, until they are taken
	onStop  func()
}

// batch is the notes that share one write of the count and one flush.
type batch struct {
	notes []Note
	done  bool // needs the turn, like err
	err   error
}

// Open reads a data directory's evidence. It does not call the store.
func Open(cfg Config) (*Witness, error) {
	lock, err := lockDir(cfg.Dir)
	if err != nil {
		return nil, err
	}
	w := &Witness{cfg: cfg, lock: lock, file: &noteFile{path: logPath(cfg.Dir, cfg.StoreID)}, turn: make(chan struct{}, 1), onStop: func() {}}
	w.host, _ = os.Hostname()
	if err := w.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("reading %s: %w", w.file.path, err), lock.Close())
	}
	return w, nil
}

// Exists reports whether a data directory has evidence about a store.
func Exists(dir, storeID string) bool {
	_, err := os.Stat(logPath(dir, storeID))
	return err == nil
}

func logPath(dir, storeID string) string {
	return filepath.Join(dir, fmt.Sprintf("evidence-%.6x.log", sha256.Sum256([]byte(storeID))))
}

func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockName), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("data directory %s is in use by another process, or cannot be locked (%w): give each node its own", dir, err)
	}
	return lock, nil
}

func (w *Witness) load() error {
	notes, damaged, err := w.file.read()
	if err != nil {
		return err
	}
	if damaged > 0 {
		w.cfg.Log.Warn("some evidence in the data directory is unreadable, as after a power failure", "file", w.file.path, "lines", damaged)
	}
	w.state = state{Format: format, ID: strings.ToLower(rand.Text()[:12])}
	if saved, ok := notes[stateKey]; ok {
		err = json.Unmarshal(saved.Value, &w.state)
	}
	if w.state.Format > format {
		return fmt.Errorf("it has format %d, which needs a newer seqwire", w.state.Format)
	}
	w.id, w.isNew, w.next = w.state.ID, w.state.Count == 0, w.state.Count+1
	w.opening = notes
	for _, n := range notes {
		w.next = max(w.next, n.Count)
	}
	if w.state.Stop != "" {
		w.enforceStop()
	}
	return err
}

// ID names the data directory.
func (w *Witness) ID() string { return w.id }

// IsNew reports whether the directory had not used the store before Open.
func (w *Witness) IsNew() bool { return w.isNew }

// Notes returns the latest note of every key. It reads the whole file.
func (w *Witness) Notes() (map[string]Note, error) {
	notes, _, err := w.file.read()
	delete(notes, stateKey)
	return notes, err
}

// OpeningNotes is Notes for a start. The first call returns what Open has read.
func (w *Witness) OpeningNotes() (map[string]Note, error) {
	w.mu.Lock()
	notes := w.opening
	w.opening = nil
	w.mu.Unlock()
	if notes == nil {
		return w.Notes()
	}
	return notes, nil
}

// Admit returns an error if nothing may be reserved: there is a stop, the store
// has not been checked and cannot be, or a note could not be kept.
func (w *Witness) Admit(ctx context.Context) error {
	if !w.verified.Load() && w.Stopped() == nil {
		if _, err := w.Verify(ctx); err != nil {
			return err
		}
	}
	if err := w.Stopped(); err != nil || !w.failing.Load() {
		return err
	}
	// Without this, a full disk would spend a range at every retry.
	return w.persist()
}

// NextCount returns the Count that a note would get now.
func (w *Witness) NextCount() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.next
}

// Jot keeps notes without waiting for the disk or the store. They survive the
// process at once, and the machine after the next Flush. A note without a value
// retires its key.
func (w *Witness) Jot(notes ...Note) error { return w.jot(false, notes) }

// JotNew is Jot for a write that creates a record. No later state of the store
// shows whether such a write was lost, so the next Commit writes the count.
func (w *Witness) JotNew(notes ...Note) error { return w.jot(true, notes) }

func (w *Witness) jot(mustSay bool, notes []Note) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range notes {
		notes[i].Count = w.next
	}
	w.dirty, w.mustSay = true, w.mustSay || mustSay
	return w.diskResult(w.file.append(notes...))
}

// Commit keeps notes durably, once the store has shown that it still has all of
// this node's earlier writes. Concurrent callers share the cost.
func (w *Witness) Commit(ctx context.Context, notes ...Note) error {
	if err := w.Admit(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	if w.batch == nil {
		w.batch = new(batch)
	}
	mine := w.batch
	mine.notes = append(mine.notes, notes...)
	w.mu.Unlock()

	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.endTurn()
	if !mine.done {
		w.mu.Lock()
		w.batch = nil
		// On a store of its own, a record that went backward is still behind its
		// note at the next start, so the count can wait.
		count := w.cfg.Shared || w.mustSay || w.version == 0
		w.mu.Unlock()
		shared, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		mine.done, mine.err = true, w.commit(shared, count, mine.notes)
	}
	return mine.err
}

func (w *Witness) commit(ctx context.Context, count bool, notes []Note) error {
	if !count {
		return cmp.Or(w.Jot(notes...), w.persist())
	}
	if err := w.raiseCount(ctx, nil); err != nil {
		return err
	}
	for i := range notes {
		notes[i].Count = w.snapshot().Count
	}
	return w.persist(notes...)
}

// Flush makes the jotted notes durable, and covers them with a count.
func (w *Witness) Flush(ctx context.Context) error {
	w.mu.Lock()
	dirty := w.dirty
	w.mu.Unlock()
	if !dirty || w.Stopped() != nil {
		return w.file.compact()
	}
	// The disk comes first, so that a store that hangs does not hold it up.
	if err := w.diskResult(w.file.sync()); err != nil {
		return err
	}
	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.endTurn()
	if err := w.raiseCount(ctx, nil); err != nil {
		return err
	}
	return cmp.Or(w.persist(), w.file.compact()) // also for the notes jotted since the sync above
}

// Close flushes the notes. If the store is down, they stay uncovered.
func (w *Witness) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	_ = w.Flush(ctx)
	return errors.Join(w.file.close(), w.lock.Close())
}

func (w *Witness) takeTurn(ctx context.Context) error {
	select {
	case w.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Witness) endTurn() { <-w.turn }

func (w *Witness) snapshot() state {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state
}

// persist makes notes and the state durable.
func (w *Witness) persist(notes ...Note) error {
	if err := w.appendState(notes...); err != nil {
		return err
	}
	return w.diskResult(w.file.sync())
}

func (w *Witness) appendState(before ...Note) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	value, _ := json.Marshal(w.state) // strings and numbers
	return w.diskResult(w.file.append(append(before, Note{Key: stateKey, Value: value})...))
}

func (w *Witness) diskResult(err error) error {
	w.failing.Store(err != nil)
	if err != nil {
		return fmt.Errorf("keeping evidence in the data directory: %w", err)
	}
	return nil
}
