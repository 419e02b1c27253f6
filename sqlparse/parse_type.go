package sqlparse

import "strconv"

// standardTypes gives the name in pg_type for the first word of each type that
// has syntax of its own.
var standardTypes = map[string]string{
	"int": "int4", "integer": "int4", "smallint": "int2", "bigint": "int8", "boolean": "bool",
	"real": "float4", "float": "float8", "double": "float8",
	"decimal": "numeric", "dec": "numeric", "numeric": "numeric", "bit": "bit",
	"character": "bpchar", "char": "bpchar", "nchar": "bpchar", "national": "bpchar", "varchar": "varchar",
	"timestamp": "timestamp", "time": "time", "interval": "interval",
}

var intervalUnits = []string{"year", "month", "day", "hour", "minute", "second"}

func (p *parser) typeName() TypeName {
	if p.is("setof") {
		p.unsupported("SETOF")
	}
	t := p.simpleType()
	t.Array = p.accept("array")
	if t.Array {
		if p.accept("[") {
			p.integer()
			p.expect("]")
		}
		return t
	}
	for p.accept("[") {
		t.Array = true
		if !p.is("]") {
			p.integer()
		}
		p.expect("]")
	}
	return t
}

// simpleType reads a type that is not an array.
func (p *parser) simpleType() TypeName {
	at := p.at()
	if p.atStandardType() {
		t := p.standardType()
		if t.Modifiers == nil && (t.Name.Name == "bpchar" || t.Name.Name == "bit") {
			p.deepen()
			t.Modifiers = []Expr{&Literal{At: at, Kind: IntegerLiteral, Value: "1"}}
		}
		return t
	}
	t := TypeName{Name: qualify(p.dotted(p.name(TypeFuncName)), at)}
	if p.is("(") {
		t.Modifiers = parenList(p, p.expr)
	}
	return t
}

func (p *parser) atStandardType() bool {
	return standardTypes[p.key] != "" && (p.key != "double" || p.nextIs("precision"))
}

func (p *parser) standardType() TypeName {
	word := p.key
	t := TypeName{Name: systemName(standardTypes[word], p.at())}
	name := &t.Name.Name
	p.advance()
	switch word {
	case "double":
		p.expect("precision")
	case "float":
		*name = p.floatType()
	case "bit":
		if p.accept("varying") {
			*name = "varbit"
		}
		fallthrough
	case "decimal", "dec", "numeric":
		if p.is("(") {
			t.Modifiers = parenList(p, p.expr)
		}
	case "national":
		p.oneOf("character", "char")
		fallthrough
	case "character", "char", "nchar":
		if p.accept("varying") {
			*name = "varchar"
		}
		fallthrough
	case "varchar":
		t.Modifiers = p.precision()
	case "timestamp", "time":
		t.Modifiers = p.precision()
		if p.acceptPair("with", "time") {
			p.expect("zone")
			*name += "tz"
		} else if p.accept("without") {
			p.expect("time", "zone")
		}
	case "interval":
		t.Modifiers = p.precision()
		if t.Modifiers == nil {
			p.intervalFields(&t)
		}
	}
	return t
}

// floatType reads the bits that may follow FLOAT.
func (p *parser) floatType() string {
	if !p.accept("(") {
		return "float8"
	}
	at, bits := int(p.at()), p.integer()
	p.expect(")")
	switch {
	case bits < 1:
		panic(&Error{Code: codeInvalidParameter, Message: "precision for type float must be at least 1 bit", Offset: at})
	case bits > 53:
		panic(&Error{Code: codeInvalidParameter, Message: "precision for type float must be less than 54 bits", Offset: at})
	case bits <= 24:
		return "float4"
	}
	return "float8"
}

// integer reads an unsigned integer that fits int4.
func (p *parser) integer() int {
	n, err := strconv.ParseInt(p.tok.Text, 10, 32)
	if p.tok.Kind != IntegerToken || err != nil {
		p.unexpected()
	}
	p.advance()
	return int(n)
}

// precision reads an optional (n).
func (p *parser) precision() []Expr {
	if !p.accept("(") {
		return nil
	}
	p.deepen()
	n := &Literal{At: p.at(), Kind: IntegerLiteral}
	n.Value = strconv.Itoa(p.integer())
	p.expect(")")
	return []Expr{n}
}

func (p *parser) intervalFields(t *TypeName) {
	if !p.is(intervalUnits...) {
		return
	}
	last := p.oneOf(intervalUnits...)
	t.Fields = last
	var ends []string
	switch last {
	case "year":
		ends = intervalUnits[1:2]
	case "day":
		ends = intervalUnits[3:]
	case "hour":
		ends = intervalUnits[4:]
	case "minute":
		ends = intervalUnits[5:]
	}
	if ends != nil && p.accept("to") {
		last = p.oneOf(ends...)
		t.Fields += " to " + last
	}
	if last == "second" {
		t.Modifiers = p.precision()
	}
}
