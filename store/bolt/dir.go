package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"github.com/seqwire/seqwire/internal/durable"
)

const (
	storeFile = "store.db"

	// markerFile tells a lost store file from a directory that never had one.
	markerFile = "store.created"
	markerText = "seqwire keeps its counters in " + storeFile + ", and will not start here without it.\n"

	// lockWait lets a process that was just killed finish dying.
	lockWait = time.Second

	recovery = "to recover without repeating IDs, keep the rest of the directory, and either put a backup in the file's place, " +
		"or move the file and " + markerFile + " away and start once with --rebuild-store; then run seqwire recover"
)

func damaged(path string, cause error) error {
	return fmt.Errorf("store file %s is damaged: %w; %s", path, cause, recovery)
}

// lockDir creates dir if need be and locks the directory itself, so that there
// is no lock file for anyone to remove.
func lockDir(dir string) (*os.File, error) {
	if dir == "" {
		return nil, errors.New("the data directory's name is empty")
	}
	if err := makeDir(filepath.Clean(dir)); err != nil {
		return nil, fmt.Errorf("create data directory %s: %w", dir, explain(err))
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("open data directory: %w", err)
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(lockWait / 50) {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if time.Now().After(deadline) {
			break
		}
	}
	f.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("data directory %s is in use by another process; stop that one, or choose another directory", dir)
	}
	return nil, fmt.Errorf("lock data directory %s: %w", dir, err)
}

// makeDir is os.MkdirAll that survives power loss.
func makeDir(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return syscall.ENOTDIR
	}
	parent := filepath.Dir(dir)
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.Sync(parent)
}

// prepare returns the path of a verified store file in dir, which is locked.
func prepare(dir string) (string, error) {
	path, marker := filepath.Join(dir, storeFile), filepath.Join(dir, markerFile)
	_, err := os.Lstat(marker)
	used := err == nil
	if !used && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if used {
			return "", fmt.Errorf("store file %s is missing from a data directory that has been used; put it back or, %s", path, recovery)
		}
		if err := create(path); err != nil {
			return "", fmt.Errorf("create store file %s: %w", path, err)
		}
	}
	if err := verifyFile(path); err != nil {
		return "", err
	}
	// A killed process may have left its last commit, or the file's name, in the page cache.
	if err := errors.Join(durable.Sync(path), durable.Sync(dir)); err != nil || used {
		return path, err
	}
	return path, durable.WriteFile(marker, []byte(markerText))
}

// create builds the file under another name, so that a crash leaves either no
// store file or a whole one.
func create(path string) error {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := openDB(draft)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		if _, err := tx.CreateBucket(recordsBucket); err != nil {
			return err
		}
		b, err := tx.CreateBucket(summaryBucket)
		if err != nil {
			return err
		}
		return b.Put(summaryKey, summary{Format: fileFormat}.encode())
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func openDB(path string) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, PageSize: pageBytes, FreelistType: bbolt.FreelistArrayType})
}

// diskFull goes by the message, because bbolt does not wrap every cause.
func diskFull(err error) bool {
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if err != nil && strings.Contains(err.Error(), errno.Error()) {
			return true
		}
	}
	return false
}

func explain(err error) error {
	if diskFull(err) {
		return fmt.Errorf("the disk is full; free some space: %w", err)
	}
	return err
}

// Exists reports whether dir has a store file.
func Exists(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, storeFile))
	return err == nil
}
