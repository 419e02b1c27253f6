package chaos

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// dealRestore returns the step that ends a round.
func dealRestore(random *rand.Rand, l *load) step {
	return step{{restoreFault(l), random.IntN(nodeCount), time.Duration(random.Int64N(maxFault.Milliseconds())) * time.Millisecond}}
}

// restoreFault copies the store's own files, and later puts the copies back, so
// that the store reuses its revisions too. Clients draw throughout. One node is
// down for the restore, and has only its data directory to go by.
func restoreFault(l *load) fault {
	return fault{"store restored from an older copy", func(c *cluster, victim *node, d time.Duration) error {
		backup, err := os.MkdirTemp("", "seqwire-backup")
		if err != nil {
			return err
		}
		defer os.RemoveAll(backup)
		if err := c.withStoreFiles(backup, copyFiles); err != nil {
			return err
		}
		// A node that lost nothing could not tell, and might serve before the rest stop it.
		for _, n := range c.nodes {
			if err := await(func() error { return n.exec("SELECT seqwire.reserve('plain', 1), nextval('ordered')") }); err != nil {
				return err
			}
		}
		time.Sleep(d)

		if err := c.checkLogs(); err != nil {
			return err
		}
		l.stoppedUntil.Store(math.MaxInt64)
		victim.Kill()
		if err := c.withStoreFiles(backup, func(dir, saved string) error { return copyFiles(saved, dir) }); err != nil {
			return err
		}
		if err := await(victim.Restart); err != nil {
			return err
		}
		if err := recoverCluster(c, victim); err != nil {
			return err
		}
		if err := l.awaitService(); err != nil {
			return err
		}
		l.stoppedUntil.Store(int64(l.now()))
		for _, n := range c.nodes {
			n.excusedLog = len(n.Log())
		}
		return nil
	}}
}

// recoverCluster waits until every node has stopped, and then lifts the stop.
func recoverCluster(c *cluster, through *node) error {
	for _, n := range c.nodes {
		err := await(func() error {
			if err := n.exec("SELECT snowflake_id()"); codeOf(err) != "XX001" {
				return errors.Join(fmt.Errorf("node %d has not stopped", n.index), err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// The directories that a takeover has removed are missing, and lost nothing here.
	args := []string{"recover", through.URL()}
	for _, n := range c.nodes {
		if n.replaced.Load() > 0 {
			args = append(args[:2], "--force")
		}
	}
	return await(func() error {
		out, err := exec.Command(c.binary, append(args, "--dry-run")...).CombinedOutput()
		if err == nil && strings.Count(string(out), " heard from\n") == nodeCount {
			out, err = exec.Command(c.binary, args...).CombinedOutput()
			if err == nil {
				return nil
			}
		}
		return errors.Join(fmt.Errorf("seqwire recover: %s", out), err)
	})
}

// withStoreFiles kills the store, gives f each member's directory and the place of
// its copy, and starts the store again.
func (c *cluster) withStoreFiles(backup string, f func(dir, saved string) error) error {
	c.store.kill()
	for i, member := range c.store.members {
		if err := f(member.Dir, filepath.Join(backup, fmt.Sprint(i))); err != nil {
			return err
		}
	}
	return c.store.restart()
}

// copyFiles makes one directory a copy of another, with its owners and modes.
func copyFiles(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if out, err := exec.Command("cp", "-a", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
