package main

import (
	"time"

	"github.com/prometheus/procfs"
)

// tick is the unit of CPU time in /proc, which Linux fixes at 100 a second.
const tick = 10 * time.Millisecond

type process struct {
	parent      int
	own, reaped time.Duration // its CPU time, and that of the children it has waited for
}

func readProcess(pid int) (process, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return process{}, err
	}
	stat, err := p.Stat()
	return process{stat.PPID, time.Duration(stat.UTime+stat.STime) * tick, time.Duration(stat.CUTime+stat.CSTime) * tick}, err
}

// treeCPU returns the CPU time of a process and its children, living and dead.
func treeCPU(root int) (time.Duration, error) {
	for {
		before, err := readProcess(root)
		if err != nil {
			return 0, err
		}
		all, err := procfs.AllProcs()
		if err != nil {
			return 0, err
		}
		var children time.Duration
		for _, other := range all {
			if p, err := readProcess(other.PID); err == nil && p.parent == root {
				children += p.own + p.reaped
			}
		}
		// A child that was reaped meanwhile may have been counted twice, or not at all.
		if after, err := readProcess(root); err != nil || after.reaped == before.reaped {
			return after.own + after.reaped + children, err
		}
	}
}

// residentMB returns the memory that a process has now, and the most that it has had.
func residentMB(pid int) (now, peak float64, _ error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, err
	}
	status, err := p.NewStatus()
	return float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6, err
}
