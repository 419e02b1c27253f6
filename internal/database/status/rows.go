package status

import (
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// unlisted returns the uses by databases that were not given.
func (s *sequence) unlisted() []holders.Use {
	r := s.shared.Clone()
	for _, m := range s.members {
		if own := s.shared.Find(m.db.Identity, m.native.OID); own != nil {
			r.Remove(func(u holders.Use) bool { return u == *own })
		}
	}
	return r.Uses
}

func (s *sequence) rows() (rows []Row) {
	for _, m := range s.members {
		row := Row{Database: m.db.Address, Sequence: m.native.Name.String(), State: string(m.Hold), Checked: true}
		if m.Hold != delegate.Native || m.native.Adopted() {
			row.Shared = s.shared.Name.String()
		}
		switch {
		case m.native.Adopted():
			row.State = string(holders.Adopted)
			if s.shared.Called {
				row.Last = &s.shared.Last
			}
			if s.exists() && s.shared.Sequence().Counts() {
				_, standing := s.drawing(m)
				row.Left = &standing.Left
			}
			rows = append(rows, row)
			continue
		case m.Hold == delegate.Delegated || m.Hold == delegate.Copied:
			row.Min, row.Max = &m.native.Min, &m.native.Max
		}
		if m.native.Called {
			row.Last = &m.native.Last
		}
		row.Left = &m.Left
		if rate := m.Rate(time.Now(), leastRateWindow); rate > 0 && m.Hold == delegate.Delegated {
			row.SecondsLeft = new(float64(m.Left) / rate)
		}
		rows = append(rows, row)
	}
	for _, u := range s.unlisted() {
		row := Row{Database: u.Database.Address, Sequence: sqlclient.Name{Schema: u.Schema, Name: u.Name}.String(), Shared: s.shared.Name.String(), State: string(u.Way)}
		if u.Range.Exists() {
			row.Min, row.Max = &u.Range.Min, &u.Range.Max
		}
		rows = append(rows, row)
	}
	return rows
}
