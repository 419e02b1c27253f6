package evidence

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/seqwire/seqwire/internal/durable"
)

const (
	// The log is rewritten when it has doubled, and has grown by slackBytes.
	slackBytes = 4 << 20

	// maxRetired is how many notes of dropped things are kept, since a restore
	// may bring those things back.
	maxRetired = 20_000

	maxLineBytes = 1 << 20 // a store's largest key and value fit
)

// Note is the latest evidence about one key.
type Note struct {
	Key   string
	Value []byte // JSON on one line

	// Count is the node's count that first covers the note: a store that shows
	// this count or a higher one has the write that the note is about.
	Count int64

	Retired bool // its subject was dropped

	line int // its place in the file
}

// A line is a CRC-32, a count, a quoted key and a value, with tabs between. An
// empty value retires the key. The newline comes first, so that a line which a
// crash has cut short does not spoil the next.
func appendLine(dst []byte, n Note) []byte {
	body := fmt.Appendf(nil, "%d\t%q\t%s", n.Count, n.Key, n.Value)
	return fmt.Appendf(dst, "\n%08x\t%s", crc32.ChecksumIEEE(body), body)
}

func parseLine(line []byte) (Note, bool) {
	sum, body, _ := bytes.Cut(line, []byte{'\t'})
	want, sumErr := strconv.ParseUint(string(sum), 16, 32)
	fields := bytes.SplitN(body, []byte{'\t'}, 3)
	if sumErr != nil || uint32(want) != crc32.ChecksumIEEE(body) || len(fields) != 3 {
		return Note{}, false
	}
	count, countErr := strconv.ParseInt(string(fields[0]), 10, 64)
	key, keyErr := strconv.Unquote(string(fields[1]))
	return Note{Key: key, Count: count, Value: bytes.Clone(fields[2])}, countErr == nil && keyErr == nil
}

// noteFile is the notes in a data directory. They are not kept in memory.
type noteFile struct {
	path string

	syncing sync.Mutex // held to flush or replace the file; taken before mu
	mu      sync.Mutex
	file    *os.File // nil until the first append, and after a rewrite
	size    int64
	live    int64 // the size of the notes that count, when they were last read
}

// read returns the latest note of each key, and how many lines were damaged.
func (f *noteFile) read() (notes map[string]Note, damaged int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.readLocked()
}

func (f *noteFile) readLocked() (notes map[string]Note, damaged int, err error) {
	notes = map[string]Note{}
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return notes, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLineBytes+2*slackBytes) // a power failure can leave a long run of zeros
	for i := 0; lines.Scan(); i++ {
		n, ok := parseLine(lines.Bytes())
		switch {
		case len(lines.Bytes()) == 0:
		case !ok:
			damaged++
		case len(n.Value) > 0:
			n.line = i
			notes[n.Key] = n
		case notes[n.Key].Value != nil:
			old := notes[n.Key]
			old.Retired, old.line = true, i
			notes[n.Key] = old
		}
	}
	f.live = 0
	for _, n := range notes {
		f.live += int64(len(n.Key) + len(n.Value))
	}
	return notes, damaged, lines.Err()
}

// append hands notes to the kernel, where they survive the process.
func (f *noteFile) append(notes ...Note) error {
	var lines []byte
	for _, n := range notes {
		lines = appendLine(lines, n)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.open(); err != nil {
		return err
	}
	written, err := f.file.Write(lines)
	f.size += int64(written)
	return err
}

func (f *noteFile) open() error {
	if f.file != nil {
		return nil
	}
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		f.size, err = 0, durable.WriteFile(f.path, nil)
	} else if err == nil {
		f.size = info.Size()
	}
	if err == nil {
		f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	return err
}

// sync makes what was appended survive the machine. Appends do not wait for it.
func (f *noteFile) sync() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	file := f.file
	f.mu.Unlock()
	if file == nil {
		return nil // a rewrite has made everything durable
	}
	return file.Sync()
}

// compact rewrites the file without the superseded notes, if there are enough.
func (f *noteFile) compact() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil || f.size < 2*f.live+slackBytes {
		return nil
	}
	notes, _, err := f.readLocked()
	if err != nil {
		return err
	}
	ordered := slices.SortedFunc(maps.Values(notes), func(a, b Note) int { return cmp.Compare(a.line, b.line) })
	surplus := -maxRetired
	for _, n := range ordered {
		if n.Retired {
			surplus++
		}
	}
	var lines []byte
	for _, n := range ordered {
		switch {
		case !n.Retired:
			lines = appendLine(lines, n)
		case surplus > 0:
			surplus--
		default:
			lines = appendLine(appendLine(lines, n), Note{Key: n.Key})
		}
	}
	// The old file is closed first, since even a failed rewrite may have replaced it.
	err = errors.Join(f.file.Sync(), f.file.Close())
	f.file, f.live = nil, int64(len(lines))
	return cmp.Or(err, durable.WriteFile(f.path, lines))
}

func (f *noteFile) close() error {
	err := f.sync()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		err = errors.Join(err, f.file.Close())
	}
	return err
}
