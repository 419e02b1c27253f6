package sqlparse

import (
	"slices"
	"strings"
)

func (p *parser) create() Statement {
	if p.accept("schema") {
		return p.createSchema()
	}
	s := &CreateSequence{}
	switch {
	case p.accept("local", "global"), p.is("temp", "temporary"):
		p.oneOf("temp", "temporary")
		s.Persistence = Temporary
	case p.accept("unlogged"):
		s.Persistence = Unlogged
	}
	if !p.accept("sequence") {
		return nil
	}
	s.IfNotExists = p.ifNotExists()
	s.Name = p.qualifiedName()
	s.Options = p.sequenceOptions()
	if p.accept("using") {
		s.KindPos = p.tok.Start
		s.Kind = p.ident()
		if p.accept("with") {
			s.Parameters = parenList(p, p.kindParameter)
		}
	}
	return s
}

func (p *parser) ifNotExists() bool {
	if !p.acceptPair("if", "not") {
		return false
	}
	p.expect("exists")
	return true
}

func (p *parser) kindParameter() KindParameter {
	k := KindParameter{At: p.at()}
	k.Key = p.label()
	p.expect("=")
	k.Value = p.settingValue().Value
	return k
}

func (p *parser) sequenceOptions() (options []SequenceOption) {
	repeated := false
	for !p.atEnd() && !p.is("using") {
		if o := p.sequenceOption(); !repeated {
			repeated = slices.ContainsFunc(options, func(seen SequenceOption) bool { return seen.Name == o.Name })
			options = append(options, o)
		}
	}
	return options
}

func (p *parser) sequenceOption() SequenceOption {
	o := SequenceOption{At: p.at(), Set: true}
	o.Name = p.oneOf("as", "increment", "start", "restart", "cache", "minvalue", "maxvalue", "cycle", "no", "owned",
		"sequence", "logged", "unlogged")
	switch o.Name {
	case "as":
		o.Type = p.simpleType()
	case "no":
		o.Name, o.Set = p.oneOf("minvalue", "maxvalue", "cycle"), false
	case "owned":
		p.expect("by")
		o.Name, o.Owner = "owned_by", p.dotted(p.ident())
		if slices.Equal(o.Owner, []string{"none"}) {
			o.Set, o.Owner = false, nil
		}
	case "sequence":
		p.expect("name")
		p.qualifiedName()
		p.failLater(o.At, "invalid sequence option SEQUENCE NAME")
	case "logged", "unlogged":
		p.failLater(o.At, "invalid sequence option "+strings.ToUpper(o.Name))
	case "restart":
		o.Set = p.accept("with") || p.atNumber()
		if o.Set {
			o.Number = p.signedNumber().Value
		}
	case "increment":
		p.accept("by")
		o.Number = p.signedNumber().Value
	case "start":
		p.accept("with")
		fallthrough
	case "cache", "minvalue", "maxvalue":
		o.Number = p.signedNumber().Value
	}
	return o
}

func (p *parser) createSchema() Statement {
	s := &CreateSchema{IfNotExists: p.ifNotExists()}
	if !p.is("authorization") {
		s.Name = p.ident()
	}
	if p.accept("authorization") {
		s.Owner = p.role()
	}
	if p.is("create", "grant") {
		p.unsupported("a statement inside CREATE SCHEMA")
	}
	return s
}

func (p *parser) role() Role {
	if p.is("current_user", "current_role", "session_user") {
		return Role{Keyword: p.take(WordToken)}
	}
	at := p.tok.Start
	switch name := p.nonReserved(); name {
	case "public":
		return Role{Keyword: name}
	case "none":
		panic(&Error{Code: codeReservedName, Message: `role name "none" is reserved`, Offset: at})
	default:
		return Role{Name: name}
	}
}

func (p *parser) alter() Statement {
	switch {
	case p.accept("sequence"):
		return p.alterSequence()
	case p.accept("table"):
		return p.alterTable()
	case p.accept("default"):
		return p.alterDefaultPrivileges()
	case !p.accept("schema"):
		return nil
	}
	s := &AlterSchema{Name: p.ident()}
	word := p.oneOf("rename", "owner")
	p.expect("to")
	if word == "rename" {
		s.Action, s.NewName = AlterRename, p.ident()
	} else {
		s.Action, s.Owner = AlterOwner, p.role()
	}
	return s
}

func (p *parser) alterSequence() Statement {
	s := &AlterSequence{IfExists: p.acceptPair("if", "exists")}
	s.Name = p.qualifiedName()
	switch {
	case p.alterAction(s):
		if p.is(",") && s.Action != AlterRename && s.Action != AlterSetSchema {
			p.unsupported("a list of actions")
		}
	case p.is("add", "alter", "drop", "enable", "disable", "cluster", "inherit", "reset"), p.is("set") && p.nextIs("(", "tablespace"):
		p.unsupported("a table's action on a sequence")
	case p.accept("rename", "owner", "set"):
		p.unexpected()
	case p.is("using"):
		p.unsupported("changing the kind of a sequence")
	default:
		s.Options = p.sequenceOptions()
		if s.Options == nil {
			p.unexpected()
		}
	}
	return s
}

func (p *parser) alterTable() Statement {
	if p.is("all") {
		return nil
	}
	s := &AlterSequence{Table: true, IfExists: p.acceptPair("if", "exists")}
	s.Name = p.relation()
	if p.atEnd() {
		p.unexpected()
	}
	if !p.alterAction(s) || p.is(",") {
		return nil
	}
	return s
}

// alterAction reads one of the actions that tables and sequences share.
func (p *parser) alterAction(s *AlterSequence) bool {
	switch {
	case p.acceptPair("rename", "to"):
		s.Action, s.NewName = AlterRename, p.ident()
	case p.acceptPair("owner", "to"):
		s.Action, s.Owner = AlterOwner, p.role()
	case p.acceptPair("set", "schema"):
		s.Action, s.NewName = AlterSetSchema, p.ident()
	case p.acceptPair("set", "logged"):
		s.Action = AlterSetLogged
	case p.acceptPair("set", "unlogged"):
		s.Action = AlterSetUnlogged
	default:
		return false
	}
	return true
}

func (p *parser) drop() Statement {
	switch {
	case p.accept("sequence"):
		return &DropSequence{IfExists: p.acceptPair("if", "exists"), Names: commaList(p, p.objectName), Cascade: p.cascade()}
	case p.accept("schema"):
		return &DropSchema{IfExists: p.acceptPair("if", "exists"), Names: commaList(p, p.ident), Cascade: p.cascade()}
	}
	return nil
}

// objectName is qualifiedName for DROP and COMMENT, which word their error differently.
func (p *parser) objectName() Name {
	at := p.at()
	parts := p.dotted(p.ident())
	if len(parts) > 3 {
		p.failLater(-1, "improper relation name (too many dotted names): "+strings.Join(parts, "."))
		return Name{}
	}
	return qualify(parts, at)
}

// unqualifiedName reads the name of a schema, database or the like.
func (p *parser) unqualifiedName() Name {
	at := p.at()
	return Name{At: at, Name: p.ident()}
}

func (p *parser) cascade() bool { return !p.accept("restrict") && p.accept("cascade") }

func (p *parser) comment() Statement {
	p.expect("on")
	c := &Comment{}
	switch {
	case p.accept("sequence"):
		c.Name = p.objectName()
	case p.accept("schema"):
		c.Schema, c.Name = true, p.unqualifiedName()
	default:
		return nil
	}
	p.expect("is")
	if !p.accept("null") {
		c.Comment = p.take(StringToken)
	}
	return c
}
