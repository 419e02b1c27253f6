package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
)

// sample is one round of one trial. What was not measured is NaN, which
// spreads to every ratio made from it and is printed as a dash.
type sample struct {
	rate           float64 // IDs, or rows, a second
	cpu            float64 // server microseconds per ID
	p50, p99, p999 float64 // microseconds per request
}

var unmeasured = sample{math.NaN(), math.NaN(), math.NaN(), math.NaN(), math.NaN()}

// driver puts load on one server for one round.
type driver interface {
	label() string
	takes(workload) bool
	drive(context.Context, *bench, workload) (sample, error)
}

// measure runs a load that counts its IDs, and adds the server's CPU time for each.
func measure(pid int, load func() (done, perSecond float64, err error)) (sample, error) {
	before, err := treeCPU(pid)
	if err != nil {
		return unmeasured, err
	}
	done, perSecond, err := load()
	if err != nil {
		return unmeasured, err
	}
	after, err := treeCPU(pid)
	s := unmeasured
	s.rate, s.cpu = perSecond, float64((after-before).Microseconds())/done
	return s, err
}

// results hold every round of some trials.
type results map[trial][]sample

type trial struct{ work, server string }

// alternate runs each workload on each server that takes it. A round visits
// every server, and every other round goes in reverse, so that a machine that
// speeds up or slows down favours none.
func (b *bench) alternate(ctx context.Context, works []workload, servers ...driver) (results, error) {
	all := results{}
	for _, w := range works {
		order := slices.DeleteFunc(slices.Clone(servers), func(d driver) bool {
			return !d.takes(w) || !b.only.MatchString(w.name+": "+d.label())
		})
		for round := range b.rounds {
			for _, d := range order {
				s, err := d.drive(ctx, b, w)
				if err != nil {
					return nil, fmt.Errorf("%s: %s: %w", w.name, d.label(), err)
				}
				log.Printf("round %d, %s: %s: %s a second, %s µs of CPU each", round+1, w.name, d.label(), number(s.rate), number(s.cpu))
				key := trial{w.name, d.label()}
				all[key] = append(all[key], s)
			}
			slices.Reverse(order)
		}
	}
	return all, nil
}

// of returns the median of each figure of a trial.
func (r results) of(w workload, d driver) sample {
	return sample{
		rate: median(r.each(w, d, func(s sample) float64 { return s.rate })),
		cpu:  median(r.each(w, d, func(s sample) float64 { return s.cpu })),
		p50:  median(r.each(w, d, func(s sample) float64 { return s.p50 })),
		p99:  median(r.each(w, d, func(s sample) float64 { return s.p99 })),
		p999: median(r.each(w, d, func(s sample) float64 { return s.p999 })),
	}
}

func (r results) each(w workload, d driver, figure func(sample) float64) (values []float64) {
	for _, s := range r[trial{w.name, d.label()}] {
		values = append(values, figure(s))
	}
	return values
}

// ratio is the rate of d as a multiple of the rate of peer.
func (r results) ratio(w workload, d, peer driver) float64 {
	return r.of(w, d).rate / r.of(w, peer).rate
}

// spread is how far apart a trial's fastest and slowest rounds are, as a share
// of its median. It is the median of that over all trials.
func (r results) spread() float64 {
	var spreads []float64
	for _, rounds := range r {
		var rates []float64
		for _, s := range rounds {
			rates = append(rates, s.rate)
		}
		spreads = append(spreads, (slices.Max(rates)-slices.Min(rates))/median(rates))
	}
	return median(spreads)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the least of the sorted values that has at least
// perMille thousandths of them at or below it.
func percentile(sorted []float64, perMille int) float64 {
	return sorted[(len(sorted)*perMille+999)/1000-1]
}
