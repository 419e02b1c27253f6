package pgcatalog

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/sqlparse"
)

// privilegeCheck is one of the has_*_privilege functions. Sequences and schemas
// have grants. On any other object, some privileges are for anyone and the rest for admins.
type privilegeCheck struct {
	name           string
	anyone, admins string // privileges
	// exists looks for the object by OID if name is nil. By name, it fails for one that is absent.
	exists func(call *eval.Call, name *string, oid uint32) (bool, error)
}

func privilegeFunctions() (all []*eval.Function) {
	for _, check := range []privilegeCheck{
		{"has_sequence_privilege", "usage select", "update", sequenceExists},
		{"has_table_privilege", "select", "insert update delete truncate references trigger", relationExists},
		{"has_any_column_privilege", "select", "insert update references", relationExists},
		{"has_schema_privilege", "usage", "create", schemaExists},
		{"has_database_privilege", "connect", "create temp temporary", databaseExists},
		{"has_function_privilege", "execute", "", functionExists},
	} {
		for _, object := range []datum.Type{datum.Text, datum.OID} {
			all = append(all,
				describer(check.name, datum.Bool, check.run, object, datum.Text),
				describer(check.name, datum.Bool, check.run, datum.Name, object, datum.Text),
				describer(check.name, datum.Bool, check.run, datum.OID, object, datum.Text))
		}
	}
	for _, role := range []datum.Type{datum.Name, datum.OID} {
		all = append(all,
			describer("pg_has_role", datum.Bool, hasRole, role, datum.Text),
			describer("pg_has_role", datum.Bool, hasRole, datum.Name, role, datum.Text),
			describer("pg_has_role", datum.Bool, hasRole, datum.OID, role, datum.Text))
	}
	return all
}

func (p privilegeCheck) run(call *eval.Call, args []datum.Value) (datum.Value, error) {
	user, admin, err := subject(call, args)
	if err != nil {
		return datum.Null, err
	}
	var name *string
	object := args[len(args)-2]
	if call.Types[len(args)-2] == datum.Text {
		name = new(object.Text())
	}
	found, err := p.exists(call, name, object.OID())
	if err != nil {
		return datum.Null, err
	}
	common, err := anyCommonPrivilege(args[len(args)-1].Text(), p.anyone, p.admins)
	if list, owner, ok := p.grantsOn(call, name, object.OID()); ok {
		common = anyGranted(args[len(args)-1].Text(), list, user, user == owner)
	}
	return nullUnless(found, datum.NewBool(admin || common)), err
}

// grantsOn returns the grants on the object, if it is a sequence or a schema.
func (p privilegeCheck) grantsOn(call *eval.Call, name *string, oid uint32) (list acl.List, owner string, ok bool) {
	scope := connOf(call).Scope()
	switch p.name {
	case "has_schema_privilege":
		for _, sc := range scope.Schemas() {
			if name == nil && sc.OID == oid || name != nil && sc.Name == *name {
				return sc.Privileges(), sc.Owner, true
			}
		}
	case "has_sequence_privilege", "has_table_privilege", "has_any_column_privilege":
		if r, _, _ := findRelation(call, name, oid); r.seq != nil { // exists has reported any error
			info := scope.Info(r.seq)
			return info.Privileges(), info.Owner, true
		}
	}
	return nil, "", false
}

// anyGranted reports whether a role has one of a list of privileges.
func anyGranted(privileges string, list acl.List, role string, owner bool) bool {
	held, options := list.Held(role)
	return slices.ContainsFunc(strings.Split(strings.ToLower(privileges), ","), func(written string) bool {
		name, option := strings.CutSuffix(strings.TrimSpace(written), " with grant option")
		if option {
			return owner || options&acl.Named(name) != 0
		}
		return held&acl.Named(name) != 0
	})
}

// anyCommonPrivilege checks a list of privileges, and reports whether one of
// them is among those that anyone has.
func anyCommonPrivilege(list, anyone, admins string) (common bool, err error) {
	for written := range strings.SplitSeq(list, ",") {
		written = strings.TrimSpace(written)
		name, option := strings.CutSuffix(strings.Replace(strings.ToLower(written), " with admin", " with grant", 1), " with grant option")
		if slices.Contains(strings.Fields(anyone), name) {
			common = common || !option
		} else if !slices.Contains(strings.Fields(admins), name) {
			return false, sqlerr.New(codes.InvalidParameterValue, `unrecognized privilege type: "%s"`, written)
		}
	}
	return common, nil
}

// subject returns the role that a check is about: the first of three
// arguments, or else the user.
func subject(call *eval.Call, args []datum.Value) (name string, admin bool, err error) {
	c := connOf(call)
	if len(args) == 2 {
		return c.User(), c.Admin(), nil
	}
	name, err = roleArgument(call, args, 0)
	return name, c.logins()[name].admin, err
}

func roleArgument(call *eval.Call, args []datum.Value, i int) (string, error) {
	c, name := connOf(call), args[i].Text()
	if call.Types[i] == datum.OID {
		return c.roleName(call.Ctx, args[i].OID())
	}
	if name == "public" {
		return name, nil
	}
	found, err := c.roleName(call.Ctx, roleOID(name))
	if found != name && err == nil {
		err = missingRole(name)
	}
	return name, err
}

func hasRole(call *eval.Call, args []datum.Value) (datum.Value, error) {
	user, admin, err := subject(call, args)
	if err != nil {
		return datum.Null, err
	}
	role, err := roleArgument(call, args, len(args)-2)
	if err != nil {
		return datum.Null, err
	}
	member, err := anyCommonPrivilege(args[len(args)-1].Text(), "usage member", "")
	return datum.NewBool(admin || member && user == role), err
}

func findRelation(call *eval.Call, name *string, oid uint32) (relation, bool, error) {
	if name == nil {
		return relationByOID(call, oid)
	}
	r, err := relationByName(call, *name)
	return r, err == nil, err
}

func relationExists(call *eval.Call, name *string, oid uint32) (bool, error) {
	_, ok, err := findRelation(call, name, oid)
	return ok, err
}

func sequenceExists(call *eval.Call, name *string, oid uint32) (bool, error) {
	r, ok, err := findRelation(call, name, oid)
	if ok && r.seq == nil {
		err = notASequence(r.system.name)
	}
	return ok, err
}

func schemaExists(call *eval.Call, name *string, oid uint32) (bool, error) {
	for _, s := range connOf(call).schemas() {
		if name == nil && s.OID == oid || name != nil && s.Name == *name {
			return true, nil
		}
	}
	if name == nil {
		return false, nil
	}
	return false, missingSchema(*name)
}

// databaseExists is true of every name, since a client may connect to any.
func databaseExists(_ *eval.Call, name *string, oid uint32) (bool, error) {
	return name != nil || oid == databaseOID, nil
}

// functionExists takes a signature, of which it checks the name.
func functionExists(call *eval.Call, signature *string, oid uint32) (bool, error) {
	if signature == nil {
		return procs().byOID[oid] != nil, nil
	}
	text, _, _ := strings.Cut(*signature, "(")
	name, err := sqlparse.ParseName(text)
	if err == nil && connOf(call).procOIDs(name) == nil {
		err = sqlerr.New(codes.UndefinedFunction, `function "%s" does not exist`, *signature)
	}
	return err == nil, err
}
