package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// makeDeposit makes a value of the domain whose check keeps the deposit. If the
// domain is gone it does nothing, so no guess is too old for it.
const makeDeposit = `SELECT pg_catalog.domain_in($1, $2, -1) IS NULL WHERE pg_catalog.textlike(pg_catalog.format_type($2, NULL), '%seqwire_deposit%')`

// demand is the IDs that a text is guessed to take.
type demand struct {
	guess   *guess // of its first table
	wants   []want
	refusal error
}

type want struct {
	source
	count int
}

// chain is a run of one INSERT within a batch. Each may be given its IDs before
// those ahead of it have finished, as they take the same locks.
type chain struct {
	hash  string
	batch uint64
	demand
}

// draws is what an ID query takes.
type draws struct {
	names []rewrite.Relation // of each column's sequence; empty for a snowflake
	rows  int64
}

// deposit puts IDs in the transaction ahead of an INSERT or an ID query that is
// about to be sent to run, and reports whether it did. Whatever the statement needs
// beyond them, it fetches by the callback.
func (f *front) deposit(p *prepared, form *rewrite.Form, query draws) bool {
	inserts := p.Effects.Any(rewrite.Inserts)
	if !inserts && (query.rows == 0 || !f.wantsIDs(p, form)) {
		return false
	}
	chained := inserts && f.waiting && f.chain.guess != nil && f.chain.batch == f.pipe.Batch() && f.chain.hash == p.queryHash(form)
	d := f.chain.demand
	if !chained {
		d = f.demandOf(p, query)
		// IDs must follow lock order, so they are drawn after any wait for a lock.
		if len(d.wants) > 0 && f.waiting {
			if !f.wait().Usable() {
				return false
			}
			d = f.demandOf(p, query) // what it waited for may have set the sequence
		}
	}
	sure := len(d.wants) > 0 && f.sureOfDomain(d.guess, chained)
	if s := f.pipe.State(); len(d.wants) == 0 || s.Skipping || s.Aborted && !s.Owed {
		return false
	}
	if d.refusal != nil {
		f.fail(d.refusal)
	}
	if d.refusal != nil || d.guess.token == "" {
		return false
	}
	text := []string{d.guess.token, strconv.FormatBool(chained)[:1], p.queryHash(form), strconv.FormatUint(uint64(d.guess.Relation), 10)}
	total := 0
	for _, w := range d.wants {
		runs, err := f.drawRuns(w, d.guess)
		if err != nil {
			f.fail(err)
			return false
		}
		if runs != "" {
			text, total = append(text, w.Key, w.Stamp, "", "1", runs), total+w.count
		}
	}
	if total == 0 {
		return false
	}
	if w := d.wants[0]; total == 1 && len(d.wants) == 1 && w.Ticket != "" && d.guess.Callback {
		id, _, _ := strings.Cut(text[len(text)-1], ":")
		ticket := "{" + strconv.FormatUint(nonce(), 10) + "," + id + "," + text[3] + "," + w.Ticket + "}"
		seal := sha256.Sum256([]byte(ticket + sqlOf(p, form)))
		text = append(text[:2], ticket, strconv.FormatInt(int64(binary.BigEndian.Uint64(seal[:])), 10))
	}
	// It goes before the INSERT's Parse and Bind, so that upstream can tell how
	// long those waited for their locks.
	f.pipe.Ahead(func() {
		// The deposit takes a snapshot, after which the text may only repeat the level.
		if level := p.Isolation(p.dialect.options()); level != "" {
			f.runOwn(nil, "SET transaction_isolation = '"+level+"'")
		}
		if oid, err := strconv.ParseUint(d.guess.depositType, 10, 32); sure && err == nil {
			f.castOwn(arrayLiteral(text...), uint32(oid))
		} else {
			f.runOwn(nil, makeDeposit, arrayLiteral(text...), d.guess.depositType)
		}
	})
	f.lastGuess.Store(d.guess)
	f.chain = chain{p.queryHash(form), f.pipe.Batch(), d}
	f.proxy.count.depositValues.Add(uint64(total))
	return true
}

// sureOfDomain reports whether the lease vouches for a guess's domain. Only a
// session that deposits often takes the round trip to renew it.
func (f *front) sureOfDomain(g *guess, chained bool) bool {
	k, now := &f.facts, f.proxy.cfg.Now()
	if !within(factsLast, f.counted, now) {
		f.counted, f.deposits = now, 0
	}
	f.deposits++
	if f.deposits < busyDeposits {
		return false
	}
	if !chained && !within(factsLast, k.asked, now) {
		f.learn()
	}
	return within(factsLast, k.asked, now) && k.epoch == f.database.epoch.Load() && k.Installed && k.depositType == g.depositType
}

// demandOf guesses what a text's leading INSERT takes. Without a callback it is all
// of its INSERTs, even at the cost of their order.
func (f *front) demandOf(p *prepared, query draws) (d demand) {
	if query.rows > 0 {
		return f.demandOfQuery(query)
	}
	inserts := p.Leading(false)
	if len(inserts) == 0 {
		return d
	}
	d.guess = f.guess(inserts[0].Table)
	if d.guess == nil || !d.guess.answered || d.guess.Callback && (d.guess.Waits || !d.guess.takesIDs() && inserts[0].Calls == nil || f.recodes(p)) {
		return d
	}
	guesses := map[rewrite.Relation]*guess{inserts[0].Table: d.guess}
	if d.guess.Callback {
		inserts = p.Leading(true)
	}
	guessFor := func(name rewrite.Relation) *guess {
		if guesses[name] == nil {
			guesses[name] = f.guess(name)
		}
		if g := guesses[name]; g != nil && g.refusal != nil {
			d.refusal = g.refusal
		}
		return guesses[name]
	}
	for _, in := range inserts {
		if g := guessFor(in.Table); g != nil {
			for _, c := range g.Columns {
				d.add(c.source, in.Defaults(string(c.Name), c.Position))
			}
		}
		for _, c := range in.Calls {
			if name, named := c.Sequence(); !named && c.Func == rewrite.SnowflakeID {
				d.add(snowflakes, 1)
			} else if g := guessFor(name); g != nil && g.Sequence != nil {
				s := *g.Sequence
				s.Ticket = "" // no table's lock keeps this one from being replaced
				d.add(s, 1)
			}
		}
	}
	return d
}

// demandOfQuery is nothing where the callback can serve.
func (f *front) demandOfQuery(query draws) (d demand) {
	d.guess = f.guess(anyName)
	if d.guess == nil || !d.guess.lacksCallback() || query.rows > maxQueryDeposit/int64(len(query.names)) {
		return d
	}
	d.refusal = d.guess.refusal
	for _, name := range query.names {
		if name.Name == "" {
			d.add(snowflakes, int(query.rows))
		} else if g := f.guess(name); g != nil && g.Sequence != nil {
			d.add(*g.Sequence, int(query.rows))
			d.refusal = cmp.Or(d.refusal, g.refusal)
		}
	}
	return d
}

// recodes reports whether a text may run under another client encoding than it came
// in. Upstream converts it back to match it with its deposit, which could then fail.
func (f *front) recodes(p *prepared) bool {
	return (p.Effects.Any(rewrite.Sets) || p.dialect != f.currentDialect()) && !isASCII(p.SQL)
}

func (d *demand) add(s source, count int) {
	if i := slices.IndexFunc(d.wants, func(w want) bool { return w.Key == s.Key }); i >= 0 {
		d.wants[i].count += count
	} else if count > 0 {
		d.wants = append(d.wants, want{s, count})
	}
}

// nonce keeps a role from working out a ticket's seal ahead of time.
func nonce() uint64 {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it cannot fail
	return binary.BigEndian.Uint64(b[:]) >> 1
}

var errGuessTimeout = errors.New("the store is slow")

// drawRuns draws IDs and writes them as runs: 5:8 11:11. It returns none if they
// are better left to the callback, which also reports a failure if the statement
// does want them.
func (f *front) drawRuns(w want, g *guess) (string, error) {
	from := f.filler(w.source)
	if from == nil {
		return "", nil
	}
	if seq, ok := from.(*registry.Sequence); ok && g.Callback && w.count > maxScattered {
		if info := seq.Info(); seq.Spec().Kind == kind.Scrambled || info.Increment != 1 {
			return "", nil
		}
	}
	ids := f.scratch(w.count)
	err := f.fill(from, ids, func() (context.Context, func()) {
		if g.Callback {
			return f.cancelable(guessTimeout, errGuessTimeout)
		}
		return f.asStatement()
	})
	if err != nil && g.Callback && sqlerr.From(err).Code != codes.QueryCanceled {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	runs := append(strconv.AppendInt(nil, ids[0], 10), ':')
	for i := 1; i < len(ids); i++ {
		if ids[i] <= ids[i-1] || ids[i]-1 != ids[i-1] {
			runs = append(strconv.AppendInt(append(strconv.AppendInt(runs, ids[i-1], 10), ' '), ids[i], 10), ':')
		}
	}
	return string(strconv.AppendInt(runs, ids[len(ids)-1], 10)), nil
}

// scratch returns room for n values, valid until the next call.
func (f *front) scratch(n int) []int64 {
	if n > 1024 {
		return make([]int64, n)
	}
	f.values = slices.Grow(f.values[:0], n)
	return f.values[:n]
}

// queryHash is how upstream knows the statement that a deposit is for.
func (p *prepared) queryHash(form *rewrite.Form) string {
	if sql := sqlOf(p, form); sql != p.hashed {
		sum := sha256.Sum256([]byte(sql))
		p.hashed, p.hash = sql, hex.EncodeToString(sum[:])
	}
	return p.hash
}

// wantsIDs reports whether a text is seen to take IDs of ours, without asking upstream.
func (f *front) wantsIDs(p *prepared, form *rewrite.Form) bool {
	for _, s := range p.Statements {
		if s.Insert != nil {
			if g := f.remembered(s.Insert.Table); g != nil && g.takesIDs() {
				return true
			}
		}
		for _, c := range s.Calls {
			if s.Life != rewrite.Stored && (c.Func == rewrite.SnowflakeID || c.Func == rewrite.Nextval && form != nil) {
				return true
			}
		}
	}
	return false
}
