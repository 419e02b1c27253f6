package settings

import (
	"maps"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/pgwire/charset"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/sqlparse"
)

// Values is one state of all the settings. It never changes once made, so a
// transaction is undone by going back to an older pointer, and comparing
// pointers tells whether anything has changed.
type Values struct {
	text map[string]string // by lower-case name; only what differs from the table

	Encoding               *charset.Encoding
	Location               *time.Location
	SearchPath             []string
	StatementTimeout       time.Duration
	IdleTimeout            time.Duration
	TransactionIdleTimeout time.Duration
	ForwardOnly            bool // setval never lowers a sequence
	DrawOnly               bool // at login: the connection gives up being an admin
	Exposed                bool // at login: the connection is a callback's that any role of its database can use
	BackslashEscapes       bool // standard_conforming_strings is off

	defaults modes
}

// Defaults returns the settings that every connection starts from, with the
// server's own facts, such as max_connections, filled in.
func Defaults(facts map[string]string) *Values {
	v := &Values{text: map[string]string{}}
	maps.Copy(v.text, facts)
	for key := range parameters {
		v.derive(key)
	}
	return v
}

func (v *Values) get(key string) (string, bool) {
	if text, ok := v.text[key]; ok {
		return text, true
	}
	if p := parameters[key]; p != nil {
		return p.initial, true
	}
	return "", false
}

// with returns a copy in which key has a value that its parser has approved.
func (v *Values) with(key, text string) *Values {
	if old, ok := v.get(key); ok && old == text {
		return v
	}
	next := *v
	next.text = maps.Clone(v.text)
	next.text[strings.Clone(key)] = strings.Clone(text) // or they would keep a whole script in memory
	next.derive(key)
	return &next
}

// Size returns about how many bytes of memory v takes.
func (v *Values) Size() (bytes int) {
	const entryBytes = 64
	for key, text := range v.text {
		bytes += entryBytes + len(key) + len(text)
	}
	return bytes
}

// derive updates the typed field that stands for key, if there is one.
func (v *Values) derive(key string) {
	switch text, _ := v.get(key); key {
	case clientEncoding:
		v.Encoding = charset.Find(text)
	case timeZone:
		v.Location = findZone(text)
	case searchPath:
		v.SearchPath, _ = sqlparse.SplitIdentifiers(text, ',')
	case statementTimeout:
		v.StatementTimeout = Duration(text)
	case idleTimeout:
		v.IdleTimeout = Duration(text)
	case txIdleTimeout:
		v.TransactionIdleTimeout = Duration(text)
	case forwardOnly:
		v.ForwardOnly = text == "on"
	case drawOnly:
		v.DrawOnly = text == "on"
	case exposed:
		v.Exposed = text == "on"
	case conformingStrings:
		v.BackslashEscapes = text == "off"
	case defaultIsolation:
		v.defaults.isolation = text
	case defaultReadOnly:
		v.defaults.readOnly = text == "on"
	case defaultDeferrable:
		v.defaults.deferrable = text == "on"
	}
}

// Duration reads a timeout as SHOW prints it.
func Duration(text string) time.Duration {
	ms, _ := amount("", text, timeUnits)
	return time.Duration(ms) * time.Millisecond
}

// Wants reports whether client_min_messages lets a notice through.
func (v *Values) Wants(severity sqlerr.Severity) bool {
	level, _ := v.get(clientMinMessages)
	return level != "error" && (level != "warning" || severity == sqlerr.SeverityWarning)
}

// Report calls send for each parameter that clients track and whose value
// differs from that in old. A nil old reports them all.
func (v *Values) Report(old *Values, send func(name, value string)) {
	for _, key := range reported {
		text, _ := v.get(key)
		if old != nil {
			if was, _ := old.get(key); was == text {
				continue
			}
		}
		send(parameters[key].name, text)
	}
}
