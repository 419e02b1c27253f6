package delegate

import (
	"context"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// use returns a member's entry for the store, with its names brought up to date.
func (p *pass) use(m *Member) holders.Use {
	u := m.Use
	if m.Hold == Delegated {
		u.Range = m.Grant
	}
	if _, ok := m.offered(m.DB.Identity); !ok {
		u.Offer = holders.Grant{}
	}
	if !u.Database.Is(m.DB.Identity) { // two managers may reach it by different addresses, so the first one stays
		u.Database = m.DB.Identity
	}
	u.Way, u.App, u.Original = holders.Delegated, m.App, m.Original
	u.ColumnType = ""
	if m.Narrow != nil {
		u.ColumnType = m.Narrow.Type
	}
	u.OID, u.Schema, u.Name = m.Native.OID, m.Native.Name.Schema, m.Native.Name.Name
	return u
}

// note writes a member's entry, unless another has changed it since it was read.
// It also removes the entries of the database's dropped sequences, and that of an
// earlier database with the same address and range, as pg_upgrade leaves.
func (p *pass) note(ctx context.Context, m *Member, use holders.Use) error {
	db := m.DB.Identity
	err := p.edit(ctx, func(r *holders.Record) error {
		if old := r.Find(db, use.OID); old != nil && old.Way == holders.Delegated && *old != m.Use && *old != use {
			return errChanged
		}
		r.Put(use)
		r.Remove(func(u holders.Use) bool {
			dropped := (db.Is(u.Database) || db.Succeeds(u.Database)) && u.Name == use.Name && u.OID != use.OID && !m.DB.Has(u.OID)
			replaced := m.Hold == Copied && u.Database.Address == db.Address && !db.Is(u.Database) && u.Range.Range == m.Native.Bounds()
			return dropped || replaced
		})
		if r.Original == nil || m.Hold == Lifted { // later copies must inherit a limit that was raised
			r.Original = &use.Original
		}
		return nil
	})
	if err == nil {
		m.Use, m.listed = use, !p.DryRun
	}
	return err
}

// leaveFormer removes a member from the sequence that it used to share. That
// comes before the move, so that no manager of the former moves it back.
func (p *pass) leaveFormer(ctx context.Context, m *Member) error {
	if !m.leaving() || p.DryRun {
		return nil
	}
	former, err := p.client.Shared(ctx, m.former)
	if err != nil || former == nil {
		return err
	}
	if own := former.Find(m.DB.Identity, m.Native.OID); own != nil {
		p.warn(m, "it shared %s, and now joins %s, which other databases use for it; compare their keys with seqwire status", m.former, p.Name)
		db := own.Database
		err = forget(ctx, p.client, former, func(u holders.Use) bool { return u.OID == m.Native.OID && u.Database.Is(db) })
	}
	if err == nil {
		m.former = sqlclient.Name{}
	}
	return err
}
