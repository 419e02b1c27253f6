package sqlparse

var joinKinds = map[string]JoinKind{"left": LeftJoin, "right": RightJoin, "full": FullJoin}

func (p *parser) fromItem() FromItem {
	outer := p.enter()
	defer p.leave(outer)
	return p.joins(p.tableRef())
}

func (p *parser) atJoin() bool {
	return p.is("join", "inner", "left", "right", "full", "cross", "natural")
}

// joins reads the joins that follow left.
func (p *parser) joins(left FromItem) FromItem {
	for p.needAlias(left); p.atJoin(); {
		p.deepen()
		j := &Join{At: p.at(), Left: left}
		cross := p.accept("cross")
		if !cross {
			j.Natural = p.accept("natural")
			j.Kind = joinKinds[p.key]
			if p.accept("left", "right", "full") {
				p.accept("outer")
			} else {
				p.accept("inner")
			}
		}
		p.expect("join")
		if cross || j.Natural {
			outer := p.enter()
			j.Right = p.tableRef()
			p.needAlias(j.Right)
			p.leave(outer)
		} else {
			j.Right = p.fromItem()
			p.joinCondition(j)
		}
		left = j
	}
	return left
}

func (p *parser) joinCondition(j *Join) {
	if p.oneOf("on", "using") == "on" {
		j.On = p.expr()
	} else {
		j.Using = parenList(p, p.ident)
		if p.is("as") {
			p.unsupported("an alias for USING")
		}
	}
}

func (p *parser) needAlias(item FromItem) {
	t, ok := item.(*TableQuery)
	if !ok || t.Alias.Name != "" {
		return
	}
	what, example := "subquery", "SELECT"
	if t.Query.Values != nil {
		what, example = "VALUES", "VALUES"
	}
	panic(&Error{
		Code: codeSyntax, Message: what + " in FROM must have an alias", Offset: t.Pos(),
		Hint: "For example, FROM (" + example + " ...) [AS] foo.",
	})
}

// tableRef reads an item that is not a bare join. A subquery may come back
// with no alias, since it may yet prove to be the start of a larger one.
func (p *parser) tableRef() FromItem {
	lateral := p.accept("lateral")
	at := p.at()
	switch {
	case p.is("(") && lateral:
		return &TableQuery{At: at, Lateral: true, Query: p.parenQuery(), Alias: p.alias()}
	case p.is("("):
		return p.parenTableRef()
	case p.is("rows") && p.nextIs("from"):
		p.unsupported("ROWS FROM")
	case p.is("only") && !lateral:
		return p.table(p.relation())
	}
	outer := p.begin()
	defer p.end(outer)
	f := p.specialCall()
	if f == nil {
		table, function := p.isName(ColumnName), p.isName(TypeFuncName)
		parts := []string{p.nonReserved()}
		if table {
			parts = p.dotted(parts[0])
		}
		if p.is("(") && (function || len(parts) > 1) {
			f = p.call(qualify(parts, at))
		} else if lateral || !table {
			p.unexpected()
		} else {
			p.accept("*")
			return p.table(qualify(parts, at))
		}
	}
	t := &TableFunction{At: at, Func: f, Ordinality: p.acceptPair("with", "ordinality")}
	p.refuseColumnDefinitions()
	t.Alias = p.alias()
	return t
}

// refuseColumnDefinitions gives up at f() AS t(a int) and f() AS (a int).
func (p *parser) refuseColumnDefinitions() {
	start := p.place
	named := p.accept("as")
	if p.isName(ColumnName) {
		p.advance()
		named = true
	}
	if named && p.accept("(") && p.isName(ColumnName) {
		p.advance()
		if p.isName(ColumnName, TypeFuncName) {
			p.unsupported("a column definition list")
		}
	}
	p.place = start
}

func (p *parser) table(name Name) FromItem {
	t := &Table{Name: name, Alias: p.alias()}
	if p.is("tablesample") {
		p.unsupported("TABLESAMPLE")
	}
	return t
}

// relation reads a table's name with the marks for inheritance, which mean nothing here.
func (p *parser) relation() Name {
	only := p.accept("only")
	parens := only && p.accept("(")
	name := p.qualifiedName()
	if parens {
		p.expect(")")
	} else if !only {
		p.accept("*")
	}
	return name
}

// parenTableRef reads a subquery or a join in parentheses.
func (p *parser) parenTableRef() FromItem {
	at := p.at()
	p.advance()
	var query *Select
	if p.atQuery() {
		query = p.query()
	} else {
		defer p.leave(p.enter())
		first := p.tableRef()
		t, ok := first.(*TableQuery)
		if !ok || t.Lateral || t.Alias.Name != "" || p.atJoin() {
			j, ok := p.joins(first).(*Join)
			if !ok || j.Alias.Name != "" {
				p.unexpected()
			}
			p.expect(")")
			j.Alias = p.alias()
			return j
		}
		query = p.queryFrom(t.Query)
	}
	p.expect(")")
	return &TableQuery{At: at, Query: query, Alias: p.alias()}
}

func (p *parser) alias() (a Alias) {
	if p.accept("as") || p.isName(ColumnName) {
		a.Name = p.ident()
		if p.is("(") {
			a.Columns = parenList(p, p.ident)
		}
	}
	return a
}
