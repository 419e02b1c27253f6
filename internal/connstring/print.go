package connstring

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// String returns the URL for a log: with no password and no parameters.
func (u *URL) String() string {
	text := u.Scheme + "://"
	// In redis://secret@host, what stands for the user is meant as the password.
	if u.User != "" && (u.Password != "" || u.Scheme == "postgres") {
		text += escape(u.User) + "@"
	}
	var hosts []string
	for _, h := range u.Hosts {
		hosts = append(hosts, strings.TrimSuffix(net.JoinHostPort(url.PathEscape(h.Name), h.Port), ":"))
	}
	text += strings.Join(hosts, ",")
	if u.Path != "" {
		text += "/" + strings.ReplaceAll(escape(u.Path), "%2F", "/")
	}
	return text
}

func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// Redact returns any connection string, however malformed, fit for a log.
func Redact(text string) string {
	u, err := Parse(text)
	if err != nil {
		return "(malformed connection string)"
	}
	return u.String()
}

var withPassword = regexp.MustCompile(`(?is)password\s*=|://[^/]*:.*@`)

// HoldsPassword reports whether text that was given for something else, such as
// a stray argument, has a connection string with a password in it.
func HoldsPassword(text string) bool { return withPassword.MatchString(text) }

// Address names the database that cfg leads to, as host:port/database. Of
// several hosts it gives the first.
func Address(cfg *pgx.ConnConfig) string {
	return net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port))) + "/" + cmp.Or(cfg.Database, cfg.User)
}

// PublicURL returns a URL for a command that the user is to run. It leads where
// cfg does, by all its hosts and with its sslmode and other known parameters,
// and holds no secret. It may need quotes in a shell. cfg must be from Postgres.
func PublicURL(cfg *pgx.ConnConfig) string {
	u, err := Parse(cfg.ConnString())
	if err != nil {
		u = &URL{Scheme: "postgres", Params: map[string]string{}}
	}
	named := u.Hosts
	u.User, u.Path, u.Hosts = cfg.User, cfg.Database, Hosts(&cfg.Config)
	if u.Params["hostaddr"] != "" {
		u.Hosts = named // cfg has their addresses, and TLS needs the names
	}
	u.Params["sslmode"] = cmp.Or(u.Params["sslmode"], os.Getenv("PGSSLMODE"))
	var query []string
	for name, value := range u.Params {
		if value != "" && slices.Contains(publicParams, name) {
			query = append(query, name+"="+strings.ReplaceAll(escape(value), "%2F", "/"))
		}
	}
	slices.Sort(query)
	return strings.TrimSuffix(u.String()+"?"+strings.Join(query, "&"), "?")
}
