// Package acl holds the privileges on one sequence or schema, by PostgreSQL's rules.
//
// Its invariant is that every privilege in a list goes back to the owner through
// a chain of grant options.
package acl

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Privileges is a set of privileges. The numbers are stored.
type Privileges uint8

// The privileges that sequences and schemas have.
const (
	Select Privileges = 1 << iota
	Update
	Usage
	Create

	OnSequence = Select | Update | Usage
	OnSchema   = Usage | Create

	// ToDraw is what nextval needs one of, and ToRead what currval does.
	ToDraw = Usage | Update
	ToRead = Usage | Select
)

var names = [...]string{"select", "update", "usage", "create"}

const letters = "rwUC"

// Named returns the privilege of a name in lower case, or 0.
func Named(name string) Privileges {
	if i := slices.Index(names[:], name); i >= 0 {
		return 1 << i
	}
	return 0
}

// String returns the privileges as GRANT lists them.
func (p Privileges) String() string {
	var list []string
	for i, name := range names {
		if p&(1<<i) != 0 {
			list = append(list, strings.ToUpper(name))
		}
	}
	return strings.Join(list, ", ")
}

// Public is the grantee that stands for every role.
const Public = ""

// Item is what one role has granted to another.
type Item struct {
	Grantee    string     `json:"to,omitempty"`
	Grantor    string     `json:"by"`
	Privileges Privileges `json:"privileges"`
	Options    Privileges `json:"options,omitempty"` // those that the grantee may grant in turn
}

var bareRole = regexp.MustCompile(`^\w*$`)

// String returns the item as an aclitem.
func (it Item) String() string {
	quote := func(role string) string {
		if bareRole.MatchString(role) {
			return role
		}
		return `"` + strings.ReplaceAll(role, `"`, `""`) + `"`
	}
	text := quote(it.Grantee) + "="
	for i := range names {
		if it.Privileges&(1<<i) != 0 {
			text += letters[i : i+1]
		}
		if it.Options&(1<<i) != 0 {
			text += "*"
		}
	}
	return text + "/" + quote(it.Grantor)
}

// List is the items of one object. Its methods never change it.
type List []Item

// Initial returns the list of an object on which nothing has been granted or
// revoked: all for its owner, and public for every role.
func Initial(owner string, all, public Privileges) List {
	return List{{Grantee: owner, Grantor: owner, Privileges: all}}.Grant(Item{Grantee: Public, Grantor: owner, Privileges: public})
}

// Held returns what a role may do, and which of that it was given the option to grant.
func (l List) Held(role string) (privileges, options Privileges) {
	for _, it := range l {
		if it.Grantee == role || it.Grantee == Public {
			privileges, options = privileges|it.Privileges, options|it.Options
		}
	}
	return privileges, options
}

func (l List) index(like Item) int {
	return slices.IndexFunc(l, func(it Item) bool { return it.Grantee == like.Grantee && it.Grantor == like.Grantor })
}

// Grant returns the list with an item added.
func (l List) Grant(add Item) List {
	next := slices.Clone(l)
	if i := l.index(add); i >= 0 {
		next[i].Privileges |= add.Privileges
		next[i].Options |= add.Options
	} else if add.Privileges != 0 {
		next = append(next, add)
	}
	return next
}

// Without returns the list less an item's privileges and options.
func (l List) Without(remove Item) List {
	next := append(List{}, l...) // never nil, which would be stored as no list
	if i := l.index(remove); i >= 0 {
		next[i].Privileges &^= remove.Privileges
		next[i].Options &^= remove.Privileges | remove.Options
	}
	return slices.DeleteFunc(next, func(it Item) bool { return it.Privileges == 0 })
}

// Revoke is Without, and also removes what was granted through an option that
// is gone. It reports whether there was any such thing.
func (l List) Revoke(remove Item, owner string) (next List, cascaded bool) {
	next = l.Without(remove)
	mayGrant := map[string]Privileges{owner: OnSequence | OnSchema}
	for grew := true; grew; {
		grew = false
		for _, it := range next {
			if passed := it.Options & mayGrant[it.Grantor]; passed&^mayGrant[it.Grantee] != 0 {
				mayGrant[it.Grantee] |= passed
				grew = true
			}
		}
	}
	for _, it := range next {
		it.Privileges &^= mayGrant[it.Grantor]
		if it.Privileges != 0 {
			it.Options = 0
			next, cascaded = next.Without(it), true
		}
	}
	return next, cascaded
}

// IsCircular reports whether an item would pass a grant option to a role that
// the grantor's own option comes from.
func (l List) IsCircular(add Item, owner string) bool {
	if add.Grantor == owner {
		return false
	}
	rest := l
	for _, it := range l {
		if it.Grantee == add.Grantee {
			it.Privileges = 0
			rest, _ = rest.Revoke(it, owner)
		}
	}
	_, options := rest.Held(add.Grantor)
	return add.Options&^options != 0
}

// WithOwner returns a stored list as it is after a change of owner.
func WithOwner(stored *List, old, owner string) *List {
	if stored == nil || old == owner {
		return stored
	}
	renamed := map[string]string{old: owner}
	next := List{}
	for _, it := range *stored {
		it.Grantee, it.Grantor = cmp.Or(renamed[it.Grantee], it.Grantee), cmp.Or(renamed[it.Grantor], it.Grantor)
		next = next.Grant(it)
	}
	return &next
}
