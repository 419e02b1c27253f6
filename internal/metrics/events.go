package metrics

import (
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/prometheus/client_golang/prometheus"
)

// Events counts what leaves no trace in the generators. None of it happens
// during a draw that succeeds from memory.
type Events struct {
	errors       *prometheus.CounterVec
	reservations prometheus.Histogram
	failures     prometheus.Counter
	panics       prometheus.Counter
}

// NewEvents returns counts that start at zero.
func NewEvents() *Events {
	e := &Events{
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "seqwire_errors_total", Help: "Errors sent to clients, by SQLSTATE.",
		}, []string{"sqlstate"}),
		reservations: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "seqwire_reservation_duration_seconds", Help: "How long the store took to reserve a range, or to fail.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5},
		}),
		failures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "seqwire_reservation_failures_total", Help: "Attempts to reserve a range that failed.",
		}),
		panics: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "seqwire_panics_total", Help: "Bugs that ended a connection or a request. The log has each one's stack.",
		}),
	}
	// Prometheus sees no increase in a series that is born at 1.
	for _, code := range []codes.Code{codes.SequenceGeneratorLimitExceeded, codes.CannotConnectNow, codes.DataCorrupted, codes.Internal} {
		e.errors.WithLabelValues(string(code))
	}
	return e
}

// Error counts an error sent to a client. The code must be one of seqwire's
// own, which are few, and not one relayed from upstream.
func (e *Events) Error(code codes.Code) { e.errors.WithLabelValues(string(code)).Inc() }

// Panicked counts a panic that was contained.
func (e *Events) Panicked() { e.panics.Inc() }

// Reserved counts an attempt to reserve a range.
func (e *Events) Reserved(took time.Duration, err error) {
	e.reservations.Observe(took.Seconds())
	if err != nil {
		e.failures.Inc()
	}
}
