package session

import (
	"context"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/internal/sql/settings"
	"github.com/seqwire/seqwire/sqlparse"
)

func (s *Session) set(statement *sqlparse.Set) error {
	if statement.Local {
		s.tx.warnOutsideBlock("SET LOCAL")
	}
	s.mayBlock() // a time zone is read from a file
	var text string
	var err error
	switch {
	case statement.FromCurrent:
		_, text, err = s.settings.Show(statement.Name)
	case len(statement.Values) == 0:
		return s.settings.Set(statement.Name, nil, statement.Local)
	default:
		args := make([]settings.Argument, len(statement.Values))
		for i, v := range statement.Values {
			args[i] = settings.Argument{Text: v.Value, Number: v.Kind != sqlparse.StringLiteral}
		}
		text, err = settings.Join(statement.Name, args)
	}
	if err != nil {
		return err
	}
	return s.settings.Set(statement.Name, &text, statement.Local)
}

func (s *Session) reset(statement *sqlparse.Reset) error {
	if statement.All {
		s.settings.ResetAll()
		return nil
	}
	if statement.Name == "transaction_isolation" {
		s.tx.warnOutsideBlock("RESET TRANSACTION")
	}
	return s.settings.Set(statement.Name, nil, false)
}

func (s *Session) showColumns(statement *sqlparse.Show) ([]eval.Column, error) {
	names := []string{"name", "setting", "description"}
	if statement.Name != "all" {
		name, _, err := s.settings.Show(statement.Name)
		if err != nil {
			return nil, err
		}
		names = []string{name}
	}
	columns := make([]eval.Column, len(names))
	for i, name := range names {
		columns[i] = eval.Column{Name: name, Type: datum.Text, Modifier: -1}
	}
	return columns, nil
}

func (s *Session) show(statement *sqlparse.Show) (cursor, error) {
	var rows listCursor
	if statement.Name != "all" {
		_, value, err := s.settings.Show(statement.Name)
		rows = append(rows, []datum.Value{datum.NewText(value)})
		return &rows, err
	}
	for _, e := range s.settings.Entries() {
		_, value, _ := s.settings.Show(e.Name)
		rows = append(rows, []datum.Value{datum.NewText(e.Name), datum.NewText(value), datum.Null})
	}
	return &rows, nil
}

// listCursor yields rows that are already known.
type listCursor [][]datum.Value

func (l *listCursor) Next(context.Context) (row []datum.Value, err error) {
	if len(*l) > 0 {
		row, *l = (*l)[0], (*l)[1:]
	}
	return row, nil
}
