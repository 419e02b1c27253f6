package install

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// code is a function, view, rule, default, constraint or trigger. PostgreSQL does
// not record what a function's body calls, so all of them are read as text.
type code struct {
	What    string
	Source  string
	Name    string // of a function, by which other code calls it
	Table   string // that it belongs to, unqualified; empty if none
	View    bool   // no insert runs it
	Default bool   // adopt repoints its calls on a constant regclass
}

// code leaves out what plainly calls neither a user's function nor nextval or
// currval, whose OIDs are 1574 and 1575, because printing it may lock its table.
func (d *Database) code(ctx context.Context) (all []code, _ error) {
	err := d.look(ctx, "reading the database's functions", func() (err error) {
		rows, _ := d.conn.Query(ctx, `
			SELECT 'function ' || p.oid::regprocedure,
			       CASE p.prosrc WHEN '' THEN pg_get_functiondef(p.oid) ELSE p.prosrc END, p.proname::text, '', false, false
			FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
			WHERE l.lanname NOT IN ('c', 'internal') AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'seqwire')
			  AND n.nspname !~ '^pg_temp_' AND starts_with(obj_description(p.oid, 'pg_proc'), $1) IS NOT TRUE
			UNION ALL
			SELECT replace(pg_describe_object('pg_rewrite'::regclass, r.oid, 0), 'rule _RETURN on ', ''), pg_get_ruledef(r.oid), '', '', r.ev_type = '1', false
			FROM pg_rewrite r WHERE r.oid >= 16384 AND r.ev_action::text ~ ':funcid (157[45]|[0-9]{5,}) '
			  AND r.ev_class::regclass::text !~ '^(seqwire|information_schema)[.]'
			UNION ALL
			SELECT pg_describe_object('pg_attrdef'::regclass, f.oid, 0), pg_get_expr(f.adbin, f.adrelid), '', relname, false, true
			FROM pg_attrdef f JOIN pg_class c ON c.oid = f.adrelid
			WHERE f.adbin::text ~ 'FUNCEXPR.*(FUNCEXPR|COERCEVIAIO)' AND f.adbin::text ~ ':consttype (25|1043) '
			   OR f.adbin::text ~ ':funcid [0-9]{5,} ' AND f.adbin::text !~ ALL (ARRAY(
			          SELECT ':funcid ' || oid || ' ' FROM pg_proc WHERE pronamespace = 'seqwire'::regnamespace AND proname ~ '^(identity_)?nextval$'))
			UNION ALL
			SELECT 'the default of domain ' || oid::regtype, pg_get_expr(typdefaultbin, 0), '', '', false, true FROM pg_type WHERE typdefaultbin IS NOT NULL
			UNION ALL
			SELECT pg_describe_object('pg_constraint'::regclass, oid, 0), pg_get_constraintdef(oid), '', '', false, false
			FROM pg_constraint WHERE conbin::text ~ ':funcid 157[45] '
			UNION ALL
			SELECT pg_describe_object('pg_trigger'::regclass, t.oid, 0), format('%I(%s)', proname, replace(encode(tgargs, 'escape'), '\000', ' ')), '', relname, false, false
			FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_class c ON c.oid = t.tgrelid WHERE NOT tgisinternal
			ORDER BY 1`, marker) // CollectRows has the error
		all, err = pgx.CollectRows(rows, pgx.RowToStructByPos[code])
		return err
	})
	return all, err
}

var (
	commentOrString = regexp.MustCompile(`'[^']*'|--[^\n]*|/\*(?s:.*?)\*/`)
	word            = regexp.MustCompile(`[\pL\pN_$]+`)
	call            = regexp.MustCompile(`(?:([\pL\pN_$]+)\s*\.\s*)?([\pL\pN_$]+)\s*\(`)
	// Quotes come doubled in a string that a function executes.
	namedArgument  = regexp.MustCompile(`^[\s(]*e?'+((?:[^'%|]|'')+?)'+(?:\s*\)?::[\w.]+)*[\s)]*$`)
	serialArgument = regexp.MustCompile(`^[\s(]*(?:pg_catalog\.)?pg_get_serial_sequence\s*\(\s*'+([^'%|]+)'+(?:::\w+)?\s*,\s*'+([^'%|]+)'+(?:::\w+)?\s*\)(?:\s*\)?::[\w.]+)*[\s)]*$`)
)

// fold drops what differs between two spellings of a name.
func fold(text string) string { return strings.ToLower(strings.ReplaceAll(text, `"`, "")) }

// text returns the source folded, and without its comments.
func (c code) text() string {
	return commentOrString.ReplaceAllStringFunc(fold(c.Source), func(part string) string {
		if part[0] == '\'' {
			return part
		}
		return " "
	})
}

// functionCall is one call in folded text.
type functionCall struct {
	schema, name string
	argument     string // the first
	more         bool   // others follow
}

func (c code) calls() (calls []functionCall) {
	text := c.text()
	for _, at := range call.FindAllStringSubmatchIndex(text, -1) {
		found := functionCall{schema: text[max(at[2], 0):max(at[3], 0)], name: text[at[4]:at[5]]}
		depth := 0
		end := strings.IndexFunc(text[at[1]:], func(r rune) bool {
			switch r {
			case '(':
				depth++
			case ')':
				depth--
			}
			return depth < 0 || depth == 0 && r == ','
		})
		if end >= 0 {
			found.argument, found.more = text[at[1]:at[1]+end], text[at[1]+end] == ','
		}
		calls = append(calls, found)
	}
	return calls
}

// native reports whether the call is of PostgreSQL's own nextval or currval.
func (c functionCall) native() bool {
	return (c.name == "nextval" || c.name == "currval") && (c.schema == "" || c.schema == "pg_catalog") && !c.more
}

// A stray is a call of the native nextval or currval that adopt cannot repoint.
// Once the sequence is fenced, the first fails and the second fails or is stale.
type stray struct {
	what, function string
	view           bool
	guessed        bool // it computes the sequence's name
}

func (s stray) String() string {
	verb := "calls"
	if s.guessed {
		verb = "seems to call"
	}
	return fmt.Sprintf("%s %s %s", s.what, verb, s.function)
}

// strays finds those of a sequence at once, however many there are.
type strays struct {
	byName   map[string][]stray // as written: name or schema.name
	byColumn map[string][]stray // as pg_get_serial_sequence takes it: table.column or schema.table.column
	byWord   map[string][]stray // a computed name, by each word in the code that leads to the call
	computed []stray
}

func findStrays(all []code) strays {
	found := strays{byName: map[string][]stray{}, byColumn: map[string][]stray{}, byWord: map[string][]stray{}}
	calls, callers := make([][]functionCall, len(all)), map[string][]int{}
	for i, c := range all {
		calls[i] = c.calls()
		for _, callee := range calls[i] {
			callers[callee.name] = append(callers[callee.name], i)
		}
	}
	for i, c := range all {
		for _, callee := range calls[i] {
			if !callee.native() {
				continue
			}
			s := stray{what: c.What, function: callee.name, view: c.View}
			name, column := namedArgument.FindStringSubmatch(callee.argument), serialArgument.FindStringSubmatch(callee.argument)
			switch {
			case name != nil && c.Default && strings.HasSuffix(callee.argument, "'::regclass"):
			case name != nil:
				key := strings.ReplaceAll(name[1], "''", "'")
				found.byName[key] = append(found.byName[key], s)
			case column != nil:
				key := column[1] + "." + column[2]
				found.byColumn[key] = append(found.byColumn[key], s)
			default:
				s.guessed = true
				found.computed = append(found.computed, s)
				for w := range wordsLeadingTo(i, all, callers) {
					found.byWord[w] = append(found.byWord[w], s)
				}
			}
		}
	}
	found.computed = slices.Compact(found.computed)
	return found
}

// wordsLeadingTo returns the words and the tables of a piece of code, and of all
// that calls it, directly or not.
func wordsLeadingTo(start int, all []code, callers map[string][]int) map[string]bool {
	words, seen := map[string]bool{}, map[int]bool{start: true}
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		c := all[queue[0]]
		words[fold(c.Table)] = true
		for _, w := range word.FindAllString(c.text(), -1) {
			words[w] = true
		}
		for _, caller := range callers[fold(c.Name)] {
			if !seen[caller] {
				seen[caller], queue = true, append(queue, caller)
			}
		}
	}
	delete(words, "")
	return words
}

// of returns the strays that may reach a sequence.
func (s strays) of(n *native) []stray {
	schema, name, column := fold(n.Name.Schema)+".", fold(n.Name.Name), fold(n.column)
	table := strings.TrimPrefix(fold(n.table), schema) // a sequence is in its table's schema
	all := slices.Concat(s.byName[name], s.byName[schema+name], s.byColumn[table+"."+column], s.byColumn[schema+table+"."+column],
		s.byWord[name], s.byWord[table])
	slices.SortFunc(all, func(a, b stray) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(all)
}

// callersOfOurs describes each function whose body calls one that Install made.
func (d *Database) callersOfOurs(ctx context.Context) ([]string, error) {
	all, err := d.code(ctx)
	if err != nil {
		return nil, err
	}
	var ours []string
	err = d.look(ctx, "reading the installed functions", func() (err error) {
		ours, err = d.strings(ctx, `SELECT proname::text FROM pg_proc WHERE oid IN (SELECT to_regprocedure(f) FROM unnest($1::text[]) f)
			AND starts_with(obj_description(oid, 'pg_proc'), $2)`, slices.Concat(publicFunctions, keyedFunctions), marker)
		return err
	})
	callers := map[string]bool{}
	for _, c := range all {
		for _, callee := range c.calls() {
			public := (callee.schema == "" || callee.schema == "public") && slices.Contains(ours, callee.name) && !callee.native()
			if c.Name != "" && (public || callee.schema == "seqwire") {
				callers[fmt.Sprintf("%s calls %s", c.What, strings.TrimPrefix(callee.schema+"."+callee.name, "."))] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(callers)), err
}
