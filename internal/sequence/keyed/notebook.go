package keyed

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/seqwire/seqwire/internal/durable"
)

// The files of a notebook. Each holds a note a line, as JSON.
const (
	recentFile  = "recent"
	sortingFile = "sorting" // the recent notes, on their way to the shards
)

// notebook keeps a node's notes on its own disk, and none in memory.
//
// A note is appended to one file before its number is issued, so it outlives the
// process, and the file is synced every second. A full file is sorted into shards
// by key, each small enough to be read whole and rid of its outdated notes.
type notebook struct {
	dir string // empty if no notes are kept

	sorting sync.Mutex // held to read or change the shards; taken before mu

	mu     sync.Mutex
	recent *os.File // nil until the first note
	size   int64
	dirty  bool
	failed []byte // a line that the disk refused, until it takes one
}

// tail returns the notes of the node's last writes, the oldest first.
func (b *notebook) tail() (notes []Note, err error) {
	if b.dir == "" {
		return nil, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	err = b.read(recentFile, tailBytes, func(n Note) { notes = append(notes, n) })
	return notes, err
}

// read visits the notes of a file, or those in its last bytes if that is not zero.
// A line that a crash has cut short is passed over.
func (b *notebook) read(name string, lastBytes int64, visit func(Note)) error {
	f, err := os.Open(filepath.Join(b.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if lastBytes > 0 {
		_, _ = f.Seek(-lastBytes, io.SeekEnd) // a shorter file is read from its start
	}
	for lines := bufio.NewReader(f); err == nil; {
		var line []byte
		var n Note
		line, err = lines.ReadBytes('\n')
		if json.Unmarshal(line, &n) == nil && n.Key != "" {
			visit(n)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// appendNote puts the newline first, so that a line cut short by a crash does not spoil the next.
func appendNote(dst []byte, n *Note) []byte {
	line, _ := json.Marshal(n) // strings and numbers
	return append(append(dst, '\n'), line...)
}

// add notes a write. If it fails, the write's numbers must not be issued.
func (b *notebook) add(n *Note) error {
	if b.dir == "" {
		return nil
	}
	line := appendNote(nil, n)
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.write(line)
}

// ready fails until the disk takes notes again, so that a full disk does not cost
// a number at every try.
func (b *notebook) ready() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failed == nil {
		return nil
	}
	return b.write(b.failed)
}

// write needs the mutex.
func (b *notebook) write(line []byte) error {
	err := b.openRecent()
	if err == nil {
		b.size, b.dirty = b.size+int64(len(line)), true
		_, err = b.recent.Write(line)
	}
	if err != nil {
		b.failed = line
		return errCannotNote(err)
	}
	b.failed = nil
	return nil
}

func (b *notebook) openRecent() (err error) {
	if b.recent != nil {
		return nil
	}
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	b.recent, err = b.openToAppend(recentFile)
	if err == nil {
		b.size, err = b.recent.Seek(0, io.SeekEnd)
	}
	return err
}

func (b *notebook) openToAppend(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(b.dir, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// tend syncs the recent notes, and sorts them if they are many.
func (b *notebook) tend() (err error) {
	b.sorting.Lock()
	defer b.sorting.Unlock()
	b.mu.Lock()
	file, dirty, full := b.recent, b.dirty, b.size > maxRecentBytes
	b.dirty = false
	b.mu.Unlock()
	if dirty {
		err = file.Sync()
	}
	if full {
		err = errors.Join(err, b.sort(true))
	}
	return err
}

// sort moves the recent notes to the shards. With keepTail, the last of them also
// stay where tail finds them. To repeat any step does no harm.
func (b *notebook) sort(keepTail bool) error {
	if err := b.shardSortingFile(); err != nil { // one that a crash or a failure has left
		return err
	}
	if err := b.rotate(keepTail); err != nil {
		return err
	}
	return b.shardSortingFile()
}

// rotate makes the recent file the sorting file, and starts another.
func (b *notebook) rotate(keepTail bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var kept []byte
	if keepTail {
		if err := b.read(recentFile, tailBytes, func(n Note) { kept = appendNote(kept, &n) }); err != nil {
			return err
		}
	}
	err := os.Rename(filepath.Join(b.dir, recentFile), filepath.Join(b.dir, sortingFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if b.recent != nil {
		b.recent.Close()
	}
	b.recent, b.size, b.dirty = nil, 0, false
	if kept == nil {
		return nil
	}
	return b.write(kept)
}

func shardName(i int) string { return fmt.Sprintf("shard-%02d", i) }

func (b *notebook) shardSortingFile() error {
	var shards [noteShards]newest
	err := b.read(sortingFile, 0, func(n Note) { shards[crc32.ChecksumIEEE([]byte(n.Key))%noteShards].add(n) })
	for i := 0; i < noteShards && err == nil; i++ {
		if shards[i] != nil {
			err = b.addToShard(shardName(i), shards[i])
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(b.dir, sortingFile))
}

// addToShard appends notes, or else rewrites the shard without its outdated ones.
// The chance of a rewrite is the share by which the shard grows, so on average it
// is rewritten each time it doubles, and nothing has to be remembered.
func (b *notebook) addToShard(name string, notes newest) error {
	path, lines := filepath.Join(b.dir, name), notes.encode()
	if info, err := os.Stat(path); err == nil && rand.Int64N(info.Size()+1) >= int64(len(lines)) {
		return b.appendAndSync(name, lines)
	}
	if err := b.read(name, 0, notes.add); err != nil {
		return err
	}
	return durable.WriteFile(path, notes.encode())
}

func (b *notebook) appendAndSync(name string, lines []byte) error {
	f, err := b.openToAppend(name)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Sync(), f.Close())
}

// each visits the newest note of every key, some of one sequence at a time. It
// empties the tail first.
func (b *notebook) each(visit func(sequence string, notes []Note) error) error {
	if b.dir == "" {
		return nil
	}
	b.sorting.Lock()
	defer b.sorting.Unlock()
	if err := b.sort(false); err != nil {
		return err
	}
	for i := range noteShards {
		var shard newest
		if err := b.read(shardName(i), 0, shard.add); err != nil {
			return err
		}
		for sequence, notes := range shard.bySequence() {
			if err := visit(sequence, notes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *notebook) close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dirty = false
	if b.recent == nil {
		return nil
	}
	return errors.Join(b.recent.Sync(), b.recent.Close())
}

// newest holds the furthest note of each counter.
type newest map[Note]Note

func (m *newest) add(n Note) {
	if *m == nil {
		*m = newest{}
	}
	if id := (Note{Sequence: n.Sequence, Key: n.Key, Period: n.Period}); !n.Before((*m)[id]) {
		(*m)[id] = n
	}
}

func (m newest) encode() (lines []byte) {
	for _, n := range m {
		lines = appendNote(lines, &n)
	}
	return lines
}

func (m newest) bySequence() map[string][]Note {
	notes := map[string][]Note{}
	for _, n := range m {
		notes[n.Sequence] = append(notes[n.Sequence], n)
	}
	return notes
}
