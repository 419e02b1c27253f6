package storeid

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/seqwire/seqwire/internal/durable"
)

// inodesName holds the inode numbers of the directory and of its file of the
// store's ID. A copy has others. The device is left out, since its number can
// change at a reboot.
const inodesName = "inodes"

// Paired reports whether dir is tied to a store.
func Paired(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, fileName))
	return err == nil
}

// Copied reports whether dir, which must be paired, is a copy of the directory
// for which it was last called. It cannot see a copy of a whole disk.
func Copied(dir string) (bool, error) {
	var now []byte
	for _, path := range []string{dir, filepath.Join(dir, fileName)} {
		info, err := os.Stat(path)
		if err != nil {
			return false, err
		}
		now = fmt.Appendln(now, info.Sys().(*syscall.Stat_t).Ino)
	}
	path := filepath.Join(dir, inodesName)
	noted, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, durable.WriteFile(path, now)
	case err != nil || string(noted) == string(now):
		return false, err
	}
	return true, durable.WriteFile(path, now)
}
