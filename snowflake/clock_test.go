package snowflake

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func TestClockStepsBack(t *testing.T) {
	const refused = -1
	for name, c := range map[string]struct {
		policy     ClockPolicy
		step, wait time.Duration
	}{
		"continue, short": {Continue, 100 * time.Millisecond, 0},
		"continue, long":  {Continue, time.Hour, 0},
		"wait, short":     {Wait, 100 * time.Millisecond, 100 * time.Millisecond},
		"wait, long":      {Wait, time.Hour, refused},
		"refuse":          {Refuse, 100 * time.Millisecond, refused},
	} {
		bubble(t, name, func(t *testing.T) {
			m := started(t, faultstore.New(), Config{ClockPolicy: c.policy})
			last := m.next()
			m.clock.step(-c.step)
			start, reads := time.Now(), m.clock.reads.Load()
			if c.wait == refused {
				m.refuses(ErrClockBehind, stamp(today), stamp(today.Add(-c.step)))
			} else {
				last = m.nextAfter(last)
			}
			if took := time.Since(start); took != max(c.wait, 0) || m.clock.reads.Load()-reads > 5 {
				t.Errorf("took %s and %d clock readings", took, m.clock.reads.Load()-reads)
			}
			pass(time.Second)
			m.clock.step(c.step)
			if got := m.parts(m.nextAfter(last)).Time; !got.Equal(m.clock.now()) {
				t.Errorf("with the clock put right, an ID is of %s at %s", got, m.clock.now())
			}
		})
	}
}

func TestContinueRejoinsAClockThatStaysBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		last := m.next()
		m.clock.step(-time.Second)
		for range slewDivisor + 1 {
			pass(time.Second)
			last = m.nextAfter(last)
		}
		if got := m.parts(last).Time; !got.Equal(m.clock.now()) {
			t.Errorf("an ID is of %s at %s", got, m.clock.now())
		}
	})
}

func TestLeapForwardDoesNotPoisonTheCeiling(t *testing.T) {
	const leap = 20 * 365 * 24 * time.Hour
	for policy := Continue; policy <= Refuse; policy++ {
		bubble(t, policy.String(), func(t *testing.T) {
			m := started(t, faultstore.New(), Config{ClockPolicy: policy})
			m.clock.step(leap)
			pass(time.Hour)
			last := m.next()
			m.wantLog("leapt forward")
			m.clock.step(-leap)
			m.ConfirmTime(m.clock.now())
			last = m.nextAfter(last)
			m.crash()
			m.mustStart()
			if got := m.parts(m.nextAfter(last)).Time; !got.Equal(m.clock.now()) {
				t.Errorf("an ID is of %s at %s", got, m.clock.now())
			}
		})
	}
}

func TestConfirmedLeapIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		m.clock.step(time.Hour)
		m.ConfirmTime(today)
		if got := m.parts(m.next()).Time; !got.Equal(today) {
			t.Errorf("with the old time confirmed, an ID is of %s", got)
		}
		m.ConfirmTime(today.Add(time.Hour))
		if got := m.parts(m.next()).Time; !got.Equal(today.Add(time.Hour)) {
			t.Errorf("with the new time confirmed, an ID is of %s", got)
		}
	})
}

func TestRestartWithTheClockBehind(t *testing.T) {
	for _, policy := range []ClockPolicy{Continue, Wait} {
		bubble(t, policy.String(), func(t *testing.T) {
			m := started(t, faultstore.New(), Config{ClockPolicy: policy})
			pass(11 * time.Second)
			last, ceiling := m.next(), m.Status().Ceiling
			m.crash()

			m.clock.step(-time.Hour)
			wantError(t, m.start(), ErrClockBehind, stamp(m.clock.now()), stamp(ceiling), "pin a worker ID other than")

			m.clock.step(time.Hour - 5*time.Second)
			m.mustStart()
			start := time.Now()
			m.nextAfter(last)
			if took := time.Since(start); (took < 2*shortLead) != (policy == Continue) {
				t.Errorf("waited %s", took)
			}
		})
	}
}

func TestAnotherWorkerEscapesAWrongCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, faultstore.New(), Config{})
		m.clock.step(1000 * time.Hour)
		m.mustStart()
		m.next()
		m.mustClose()
		m.clock.step(-1000 * time.Hour)
		m.cfg.WorkerID = new(1)
		m.mustStart()
		if p := m.parts(m.next()); p.Worker != 1 || !p.Time.Equal(today) {
			t.Errorf("got %+v", p)
		}
	})
}

func TestStartSuspendedReservesNothingOnTheWrongClock(t *testing.T) {
	for name, wrong := range map[string]time.Duration{"ahead": 1000 * time.Hour, "behind": -1000 * time.Hour} {
		bubble(t, name, func(t *testing.T) {
			m := newMachine(t, faultstore.New(), Config{Shared: true})
			m.disk = &memDisk{}
			m.mustStart()
			last := m.next()
			m.crash()

			m.clock.step(wrong)
			m.cfg.Suspended = errors.New("drift")
			m.mustStart()
			pass(10 * time.Second)
			m.refuses(ErrSuspended, "drift")
			m.clock.step(-wrong)
			m.Suspend(nil)
			if got := m.parts(m.nextAfter(last)).Time; !got.Equal(m.clock.now()) || m.Status().Lead > time.Minute {
				t.Errorf("an ID is of %s at %s, with status %+v", got, m.clock.now(), m.Status())
			}
		})
	}
}
