package snowflake

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/durable"
)

const (
	cacheName = "snowflake-worker.json"
	lockName  = "snowflake-worker.lock"

	// maxCacheBytes is far above the size of a cache of maxWorkers holds.
	maxCacheBytes = 1 << 20
)

// origin ties a cache file to the machine and the inode it was written to. A
// copy has another inode; a backup restored in place has a later change time;
// a cloned disk is on another boot and other network cards.
type origin struct {
	Boot    string    `json:"boot"`
	Machine string    `json:"machine"`
	Inode   string    `json:"inode"`
	Created time.Time `json:"created"`
}

// diskCache is a cacheFile in a locked directory.
type diskCache struct {
	dir           string
	lock          *os.File
	boot, machine string
}

func lockCacheDir(dir string) (*diskCache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockName), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lockFile(lock); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("data directory %s is in use by another process, or cannot be locked (%w): give each node its own", dir, err)
	}
	return &diskCache{dir, lock, bootID(), machineID()}, nil
}

// machineID names the machine across reboots, or is empty.
func machineID() string {
	interfaces, _ := net.Interfaces()
	var cards []string
	for _, i := range interfaces {
		// Bridges and container links come and go, and have no device.
		if _, err := os.Stat(filepath.Join("/sys/class/net", i.Name, "device")); err == nil && len(i.HardwareAddr) > 0 {
			cards = append(cards, i.HardwareAddr.String())
		}
	}
	if len(cards) == 0 {
		return ""
	}
	slices.Sort(cards)
	host, _ := os.Hostname()
	installation, _ := os.ReadFile("/etc/machine-id")
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(installation, host, cards)))
}

func (d *diskCache) read() (cacheRecord, error) {
	f, err := os.Open(filepath.Join(d.dir, cacheName))
	if err != nil {
		return cacheRecord{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxCacheBytes))
	if err != nil {
		return cacheRecord{}, err
	}
	r, err := decode[cacheRecord](cacheName, data)
	if err != nil {
		return r, err
	}
	if r.LocalCeiling.IsZero() {
		return r, fmt.Errorf("%w: %s has no local ceiling", ErrDamaged, cacheName)
	}
	inode, changed, err := identify(f)
	if err != nil {
		return r, err
	}
	sameMachine := d.boot != "" && r.Origin.Boot == d.boot || d.machine != "" && r.Origin.Machine == d.machine
	// The file changed last when it was renamed, one fsync after its creation.
	if !sameMachine || inode != r.Origin.Inode || changed.Sub(r.Origin.Created).Abs() > shortLead {
		return r, errCopied
	}
	return r, nil
}

func (d *diskCache) write(r cacheRecord) error {
	return durable.Replace(filepath.Join(d.dir, cacheName), func(f *os.File) error {
		inode, created, err := identify(f)
		if err != nil {
			return err
		}
		r.Origin = origin{Boot: d.boot, Machine: d.machine, Inode: inode, Created: created}
		return json.NewEncoder(f).Encode(r)
	})
}

func (d *diskCache) close() { _ = d.lock.Close() }
