package sqlparse

import "strings"

func (p *parser) alterDefaultPrivileges() Statement {
	p.expect("privileges")
	g := &Grant{Default: true}
	for {
		switch {
		case p.accept("in"):
			p.expect("schema")
			g.Names = commaList(p, p.unqualifiedName)
		case p.accept("for"):
			p.oneOf("role", "user")
			g.ForRoles = commaList(p, p.role)
		default:
			return p.grant(g)
		}
	}
}

func (p *parser) grant(g *Grant) Statement {
	g.Revoke = p.oneOf("grant", "revoke") == "revoke"
	preposition := "to"
	if g.Revoke {
		preposition = "from"
		if p.accept("grant") {
			p.expect("option", "for")
			g.GrantOption = true
		} else if p.is("admin") && p.nextIs("option") {
			p.unsupported("role membership")
		}
	}
	if p.accept("all") {
		p.accept("privileges")
		p.skipColumns()
	} else {
		g.Privileges = commaList(p, p.privilege)
		if p.is(preposition) && !g.Default {
			p.unsupported("role membership")
		}
	}
	p.expect("on")
	if g.Default {
		g.Object = strings.TrimSuffix(p.oneOf("tables", "sequences", "functions", "routines", "types", "schemas"), "s")
	} else {
		p.grantObjects(g)
	}
	p.expect(preposition)
	g.Roles = commaList(p, func() Role {
		p.accept("group")
		return p.role()
	})
	if !g.Revoke && p.accept("with") {
		p.expect("grant", "option")
		g.GrantOption = true
	}
	if !g.Default && p.accept("granted") {
		p.expect("by")
		p.role()
	}
	if g.Revoke {
		g.Cascade = p.cascade()
	}
	return g
}

func (p *parser) privilege() string {
	if p.acceptPair("alter", "system") {
		return "alter system"
	}
	name := p.key
	if !p.accept("select", "references", "create") {
		name = p.ident()
	}
	p.skipColumns()
	return name
}

func (p *parser) skipColumns() {
	if p.is("(") {
		parenList(p, p.ident)
	}
}

func (p *parser) grantObjects(g *Grant) {
	g.AllInSchema = p.accept("all")
	if g.AllInSchema {
		g.Object = strings.TrimSuffix(p.oneOf("tables", "sequences", "functions", "procedures", "routines"), "s")
		p.expect("in", "schema")
		g.Names = commaList(p, p.unqualifiedName)
		return
	}
	g.Object = "table"
	switch {
	case p.accept("table"), p.nextIs("to", "from", ",", "."):
	case p.is("foreign", "large", "parameter", "language", "tablespace"):
		p.unsupported("a privilege on " + strings.ToUpper(p.key) + " objects")
	case p.is("function", "procedure", "routine"):
		g.Object = p.take(WordToken)
		commaList(p, p.functionSignature)
		return
	case p.is("schema", "database"):
		g.Object, g.Names = p.take(WordToken), commaList(p, p.unqualifiedName)
		return
	case p.is("sequence", "type", "domain"):
		g.Object = p.take(WordToken)
	}
	g.Names = commaList(p, p.qualifiedName)
}

// functionSignature reads a function's name, and skips its argument types.
func (p *parser) functionSignature() []string {
	name := p.dotted(p.nonReserved())
	if p.is("(") {
		p.skipBrackets()
	}
	return name
}
