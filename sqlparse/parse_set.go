package sqlparse

import "strings"

func (p *parser) set() Statement {
	if p.is("constraints") && !p.atSettingName() {
		return p.setConstraints()
	}
	s := &Set{}
	if p.is("local", "session") && !p.atSettingName() && !p.nextIs("authorization", "characteristics") {
		s.Local = p.oneOf("local", "session") == "local"
	}
	if p.atSettingName() || !p.is("transaction", "session", "time", "names", "schema", "role", "xml", "catalog") {
		return p.setByName(s)
	}
	word := p.take(WordToken)
	at := p.at()
	switch word {
	case "transaction":
		if p.is("snapshot") {
			p.unsupported("SET TRANSACTION SNAPSHOT")
		}
		return p.setTransaction(&SetTransaction{Local: s.Local})
	case "session":
		if p.oneOf("characteristics", "authorization") == "characteristics" {
			p.expect("as", "transaction")
			return p.setTransaction(&SetTransaction{Session: true, Local: s.Local})
		}
		s.Name = "session_authorization"
		if !p.accept("default") {
			s.Values = []Literal{p.wordOrString()}
		}
	case "time":
		p.expect("zone")
		s.Name = "timezone"
		if !p.accept("default", "local") {
			s.Values = []Literal{p.timeZone()}
		}
	case "names":
		s.Name = "client_encoding"
		if !p.atEnd() && !p.accept("default") {
			s.Values = []Literal{*p.literal(StringToken)}
		}
	case "schema":
		s.Name, s.Values = "search_path", []Literal{*p.literal(StringToken)}
	case "role":
		s.Name, s.Values = "role", []Literal{p.wordOrString()}
	case "xml":
		p.expect("option")
		s.Name, s.Values = "xmloption", []Literal{{at, StringLiteral, strings.ToUpper(p.oneOf("document", "content"))}}
	case "catalog":
		p.take(StringToken)
		panic(&Error{Code: codeUnsupported, Message: "current database cannot be changed", Offset: int(at)})
	}
	return s
}

// atSettingName reports whether the current word, though it may be a keyword
// of SET, begins the name of a setting.
func (p *parser) atSettingName() bool { return p.nextIs("to", "=", ".", "from") }

func (p *parser) settingName() string {
	parts := []string{p.ident()}
	for p.accept(".") {
		parts = append(parts, p.ident())
	}
	return strings.Join(parts, ".")
}

func (p *parser) setByName(s *Set) Statement {
	s.Name = p.settingName()
	s.FromCurrent = p.oneOf("to", "=", "from") == "from"
	if s.FromCurrent {
		p.expect("current")
	} else if !p.accept("default") {
		s.Values = commaList(p, p.settingValue)
	}
	return s
}

func (p *parser) settingValue() Literal {
	if at := p.at(); p.is("true", "false", "on") {
		return Literal{at, StringLiteral, p.take(WordToken)}
	}
	if p.atNumber() {
		return p.signedNumber()
	}
	return p.wordOrString()
}

func (p *parser) wordOrString() Literal {
	at := p.at()
	if p.tok.Kind == StringToken {
		return Literal{at, StringLiteral, p.take(StringToken)}
	}
	return Literal{at, StringLiteral, p.nonReserved()}
}

func (p *parser) atNumber() bool {
	return p.tok.Kind == IntegerToken || p.tok.Kind == NumericToken || p.is("+", "-")
}

func (p *parser) signedNumber() Literal {
	n := Literal{At: p.at(), Kind: IntegerLiteral}
	if p.is("-") {
		n.Value = "-"
	}
	p.accept("+", "-")
	if p.tok.Kind == NumericToken {
		n.Kind = NumericLiteral
		n.Value += p.take(NumericToken)
	} else {
		n.Value += p.take(IntegerToken)
	}
	return n
}

func (p *parser) timeZone() Literal {
	if p.accept("interval") {
		precision := p.precision()
		valueAt, value := p.at(), p.take(StringToken)
		var t TypeName
		if fieldsAt := p.at(); precision == nil {
			p.intervalFields(&t)
			if t.Fields != "" && t.Fields != "hour" && t.Fields != "minute" && t.Fields != "hour to minute" {
				fail(fieldsAt, "time zone interval must be HOUR or HOUR TO MINUTE")
			}
		}
		if t.Fields != "" && strings.Trim(value, "+-.0123456789 ") == "" {
			value += " " + t.Fields[strings.LastIndexByte(t.Fields, ' ')+1:] + "s"
		}
		return Literal{valueAt, StringLiteral, "INTERVAL '" + value + "'"}
	}
	if _, keyword := keywords[p.key]; keyword {
		p.unexpected()
	}
	return p.settingValue()
}

func (p *parser) setTransaction(s *SetTransaction) Statement {
	s.Modes = p.transactionModes()
	if s.Modes == nil {
		p.unexpected()
	}
	return s
}

func (p *parser) setConstraints() Statement {
	s := &SetConstraints{}
	p.advance()
	if !p.accept("all") {
		s.Names = commaList(p, p.qualifiedName)
	}
	s.Deferred = p.oneOf("deferred", "immediate") == "deferred"
	return s
}

func (p *parser) show() Statement {
	if p.accept("all") {
		return &Show{Name: "all"}
	}
	return &Show{Name: p.settingOrPhrase()}
}

func (p *parser) reset() Statement {
	if p.accept("all") {
		return &Reset{All: true}
	}
	return &Reset{Name: p.settingOrPhrase()}
}

func (p *parser) settingOrPhrase() string {
	switch {
	case p.acceptPair("time", "zone"):
		return "timezone"
	case p.acceptPair("session", "authorization"):
		return "session_authorization"
	case p.acceptPair("transaction", "isolation"):
		p.expect("level")
		return "transaction_isolation"
	}
	return p.settingName()
}
