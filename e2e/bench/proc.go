package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of CPU time in /proc, which Linux fixes at 100 a second.
const tick = 10 * time.Millisecond

type process struct {
	parent      int
	own, reaped time.Duration // its CPU time, and that of the children it has waited for
}

func readProcess(pid int) (p process, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return p, err
	}
	// The name, in brackets, may hold spaces. The third field follows it.
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if len(fields) < 15 {
		return p, fmt.Errorf("/proc/%d/stat is too short: %q", pid, text)
	}
	var user, system, childUser, childSystem int64
	_, err = fmt.Sscan(fields[1]+" "+strings.Join(fields[11:15], " "), &p.parent, &user, &system, &childUser, &childSystem)
	p.own, p.reaped = time.Duration(user+system)*tick, time.Duration(childUser+childSystem)*tick
	return p, err
}

// treeCPU returns the CPU time of a process and its children, living and dead.
func treeCPU(root int) (time.Duration, error) {
	for {
		before, err := readProcess(root)
		if err != nil {
			return 0, err
		}
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return 0, err
		}
		var children time.Duration
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil {
				if p, err := readProcess(pid); err == nil && p.parent == root {
					children += p.own + p.reaped
				}
			}
		}
		// A child that was reaped meanwhile may have been counted twice, or not at all.
		if after, err := readProcess(root); err != nil || after.reaped == before.reaped {
			return after.own + after.reaped + children, err
		}
	}
}

const (
	residentNow  = "VmRSS"
	residentPeak = "VmHWM"
)

// megabytes reads one of those sizes of a process.
func megabytes(pid int, field string) (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, value, _ := strings.Cut(string(text), field+":")
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		return 0, fmt.Errorf("%s of process %d: %w", field, pid, err)
	}
	return kibibytes * 1024 / 1e6, nil
}
