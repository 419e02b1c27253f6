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
	// shutdown, when the write may be left out.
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
	mustSay bool            // the next Commit must write the count; see JotNew
	opening map[string]Note // as Open read them, until they are taken
	onStop  func()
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

// Close flushes the notes. If the store is down, they stay uncovered.
func (w *Witness) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	_ = w.Flush(ctx)
	return errors.Join(w.file.close(), w.lock.Close())
}

func (w *Witness) snapshot() state {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state
}
