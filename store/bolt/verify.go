package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// bbolt trusts its file. Given a damaged one it panics, loops, or quietly falls
// back to the commit before last, which would repeat IDs. So before bbolt sees
// the file we walk it with every offset checked. Reading, and not mapping, also
// leaves none of it resident.
//
// The sizes and flags are those of version 2 of bbolt's format.
const (
	pageBytes         = 4096
	pageHeaderBytes   = 16 // id, flags, count, overflow
	elementBytes      = 16
	bucketHeaderBytes = 16 // root page, sequence

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
	bucketEntry  = 0x01

	boltMagic   = 0xED0CDAED
	boltVersion = 2
	maxDepth    = 64 // a tree this deep would not fit on any disk
)

var order = binary.NativeEndian

func verifyFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	switch err := verify(f, info.Size()); {
	case errors.Is(err, errNewerFormat):
		return fmt.Errorf("store file %s %w", path, err)
	case err != nil:
		return damaged(path, err)
	}
	return nil
}

type verifier struct {
	file io.ReaderAt
	seen []bool // by page, up to the last one in use
}

func verify(file io.ReaderAt, size int64) error {
	if size < 2*pageBytes {
		return fmt.Errorf("it is only %d bytes long", size)
	}
	// A meta record lies within one disk sector, so a power cut cannot tear it.
	// If either is bad, it may be the newer.
	var newest meta
	for id := range int64(2) {
		m, err := readMeta(file, id)
		if err != nil {
			return err
		}
		if m.txid >= newest.txid {
			newest = m
		}
	}
	if newest.pages < 2 || newest.pages > uint64(size/pageBytes) {
		return fmt.Errorf("it is truncated: %d bytes cannot hold %d pages", size, newest.pages)
	}
	v := verifier{file: file, seen: make([]bool, newest.pages)}
	v.seen[0], v.seen[1] = true, true

	var stated summary
	found := summary{Format: fileFormat}
	visitors := map[string]visitor{
		string(recordsBucket): func(e element) error {
			env, err := unseal(e.key, e.value)
			found.add(env.sum)
			return err
		},
		string(summaryBucket): func(e element) (err error) {
			if !bytes.Equal(e.key, summaryKey) {
				return errors.New("its summary is misnamed")
			}
			stated, err = parseSummary(e.value)
			return err
		},
	}
	err := v.subtree(newest.root, span{flags: bucketEntry}, func(e element) error {
		visit := visitors[string(e.key)]
		if visit == nil || len(e.value) < bucketHeaderBytes {
			return fmt.Errorf("it holds an unknown bucket %.100q", e.key)
		}
		delete(visitors, string(e.key))
		if root := order.Uint64(e.value); root != 0 {
			return v.subtree(root, span{}, visit)
		}
		inline := e.value[bucketHeaderBytes:]
		if len(inline) < pageHeaderBytes || order.Uint64(inline) != 0 || order.Uint16(inline[8:]) != leafPage || order.Uint32(inline[12:]) != 0 {
			return fmt.Errorf("bucket %q has a bad header", e.key)
		}
		return v.node(inline, span{}, visit)
	})
	switch {
	case err != nil:
		return err
	case len(visitors) > 0:
		return errors.New("a bucket is missing")
	case found != stated:
		return fmt.Errorf("its %d records do not add up to the %d that were written", found.Records, stated.Records)
	}
	return v.freelist(newest.freelist)
}

type meta struct{ root, freelist, pages, txid uint64 }

func readMeta(file io.ReaderAt, id int64) (meta, error) {
	var page [pageHeaderBytes + 64]byte
	if _, err := file.ReadAt(page[:], id*pageBytes); err != nil {
		return meta{}, err
	}
	m := page[pageHeaderBytes:]
	sum := fnv.New64a()
	sum.Write(m[:56])
	if order.Uint64(page[:]) != uint64(id) || order.Uint16(page[8:]) != metaPage ||
		order.Uint32(m) != boltMagic || order.Uint32(m[4:]) != boltVersion ||
		order.Uint32(m[8:]) != pageBytes || order.Uint64(m[56:]) != sum.Sum64() {
		return meta{}, fmt.Errorf("meta page %d is invalid", id)
	}
	return meta{order.Uint64(m[16:]), order.Uint64(m[32:]), order.Uint64(m[40:]), order.Uint64(m[48:])}, nil
}

// claim notes a page's one use, as part of the tree or as a free page.
func (v *verifier) claim(id uint64) error {
	if id >= uint64(len(v.seen)) || v.seen[id] {
		return fmt.Errorf("page %d is out of range or used twice", id)
	}
	v.seen[id] = true
	return nil
}

// page claims and reads a page with its overflow.
func (v *verifier) page(id uint64) ([]byte, error) {
	if err := v.claim(id); err != nil {
		return nil, err
	}
	var header [pageHeaderBytes]byte
	if _, err := v.file.ReadAt(header[:], int64(id)*pageBytes); err != nil {
		return nil, err
	}
	if order.Uint64(header[:]) != id {
		return nil, fmt.Errorf("page %d has a bad header", id)
	}
	overflow := uint64(order.Uint32(header[12:]))
	for i := range overflow {
		if err := v.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page := make([]byte, (1+overflow)*pageBytes)
	_, err := v.file.ReadAt(page, int64(id)*pageBytes)
	return page, err
}

type element struct {
	key, value []byte
	flags      uint32 // in a leaf
	child      uint64 // in a branch
}

type visitor func(element) error

// span is what a parent requires of a subtree.
type span struct {
	first, limit []byte // its first key, and a key above its last; nil for any
	flags        uint32 // of its leaf elements
	depth        int
}

func (v *verifier) subtree(id uint64, want span, visit visitor) error {
	page, err := v.page(id)
	if err != nil {
		return err
	}
	return v.node(page, want, visit)
}

func (v *verifier) node(page []byte, want span, visit visitor) error {
	bad := fmt.Errorf("page %d is malformed", order.Uint64(page))
	elements, ok := parseElements(page)
	leaf := order.Uint16(page[8:]) == leafPage
	if !ok || want.depth > maxDepth || len(elements) == 0 && (!leaf || want.depth > 0) {
		return bad
	}
	for i, e := range elements {
		limit := want.limit
		if i+1 < len(elements) {
			limit = elements[i+1].key
		}
		if limit != nil && bytes.Compare(e.key, limit) >= 0 || i == 0 && want.first != nil && !bytes.Equal(e.key, want.first) {
			return bad
		}
		var err error
		switch {
		case !leaf:
			err = v.subtree(e.child, span{e.key, limit, want.flags, want.depth + 1}, visit)
		case e.flags != want.flags:
			err = bad
		default:
			err = visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parseElements(page []byte) (elements []element, ok bool) {
	kind, count := order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	if kind != leafPage && kind != branchPage || pageHeaderBytes+count*elementBytes > len(page) {
		return nil, false
	}
	elements = make([]element, 0, count)
	for i := range count {
		at := page[pageHeaderBytes+i*elementBytes:]
		word := func(n int) uint64 { return uint64(order.Uint32(at[4*n:])) }
		var e element
		var pos, keyLen, valueLen uint64
		if kind == leafPage {
			e.flags, pos, keyLen, valueLen = uint32(word(0)), word(1), word(2), word(3)
		} else {
			pos, keyLen, e.child = word(0), word(1), order.Uint64(at[8:])
		}
		if keyLen == 0 || pos+keyLen+valueLen > uint64(len(at)) {
			return nil, false
		}
		e.key, e.value = at[pos:][:keyLen], at[pos+keyLen:][:valueLen]
		elements = append(elements, e)
	}
	return elements, true
}

// freelist checks that bbolt will not write over a page that is in use.
func (v *verifier) freelist(id uint64) error {
	page, err := v.page(id)
	if err != nil {
		return err
	}
	count, ids := uint64(order.Uint16(page[10:])), page[pageHeaderBytes:]
	if count == 0xFFFF { // the real count comes first
		count, ids = order.Uint64(ids), ids[8:]
	}
	if order.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return errors.New("its list of free pages is malformed")
	}
	for i := range count {
		if err := v.claim(order.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
