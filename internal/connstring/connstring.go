// Package connstring is the one parser of connection strings, and the one way
// to print them. It reads the URL of any store, and libpq's keyword=value form.
//
// No part of a password is ever shown. In text that is malformed any part may be
// the password, so an error quotes none of it. Text that could be read in two
// ways, one of which would show a password, is refused.
package connstring

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// URL is a connection string, taken apart. What the string leaves out is empty.
type URL struct {
	Scheme         string // in lower case; "postgres" for postgresql:// and for keywords too
	User, Password string
	Hosts          []Host // there is at least one
	Path           string // without the leading slash; PostgreSQL's dbname
	Params         map[string]string
}

// Host is a name, an IP address or a socket's directory, with its port.
type Host struct{ Name, Port string }

var (
	schemePrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	paramName    = regexp.MustCompile(`^[\w.-]+$`)
	// keywordPair is name=value or name='value'. A backslash escapes any character.
	keywordPair = regexp.MustCompile(`(?s)^([\w.]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*)|$)\s*`)
	escaped     = regexp.MustCompile(`(?s)\\(.)`)
	// holdsSecret matches text that has a password in it, or a URL that may have one.
	holdsSecret = regexp.MustCompile(`(?is)(password|passwd|pwd|secret)\s*=|://|:.*@`)
)

// Parse reads scheme://[user[:password]@]host[:port][,...][/path][?name=value&...],
// or libpq's keywords. It takes nothing from the environment.
func Parse(text string) (*URL, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, errors.New("the connection string is empty; want a URL such as postgres://user@host:5432/database")
	}
	u := &URL{Scheme: "postgres", Hosts: []Host{{}}, Params: map[string]string{}}
	read := u.readKeywords
	if schemePrefix.MatchString(text) {
		read = u.readURL
	}
	if err := read(text); err != nil {
		return nil, err
	}
	if u.Scheme == "postgres" {
		if err := u.moveParamsToFields(); err != nil {
			return nil, err
		}
	}
	if err := u.check(); err != nil {
		return nil, err
	}
	return u, nil
}

func (u *URL) readKeywords(text string) error {
	for text != "" {
		pair := keywordPair.FindStringSubmatch(text)
		if pair == nil {
			return errors.New("want a URL that starts with a scheme, as in postgres://host/database, " +
				"or keyword=value pairs with 'quotes' around a value that has spaces")
		}
		if err := u.setParam(pair[1], escaped.ReplaceAllString(pair[2]+pair[3], "$1")); err != nil {
			return err
		}
		text = text[len(pair[0]):]
	}
	return nil
}

func (u *URL) readURL(text string) error {
	scheme, rest, _ := strings.Cut(text, "://")
	if u.Scheme = strings.ToLower(scheme); u.Scheme == "postgresql" {
		u.Scheme = "postgres"
	}
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, hasPath := strings.Cut(rest, "/")
	// An '@' further on may end a password that has a '/' or a '?' in it.
	firstParam, _, hasValue := strings.Cut(query, "=")
	if strings.Contains(path, "@") || strings.Contains(query, "@") && (!hasPath || !hasValue || !isKnown(firstParam)) {
		return errors.New("the URL is ambiguous: write '/' and '?' in a password as %2F and %3F, and '@' after the host as %40")
	}
	var badEscape error
	unescape := func(s string) string {
		s, err := url.PathUnescape(s) // as in libpq, + is no space
		if err != nil {
			badEscape = errors.New("the URL has a '%' that two hex digits do not follow; write '%' itself as %25")
		}
		return s
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		u.User, u.Password, authority = unescape(user), unescape(password), authority[at+1:]
	}
	u.Path, u.Hosts = unescape(strings.TrimSuffix(path, "/")), nil
	for hostPort := range strings.SplitSeq(authority, ",") {
		if !strings.Contains(hostPort, ":") || strings.HasSuffix(hostPort, "]") {
			hostPort += ":"
		}
		name, port, err := net.SplitHostPort(hostPort)
		if err != nil {
			return fmt.Errorf("host %d is not host:port; an IPv6 address goes in brackets", len(u.Hosts)+1)
		}
		u.Hosts = append(u.Hosts, Host{unescape(name), port})
	}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, found := strings.Cut(pair, "=")
		if !found || !paramName.MatchString(name) {
			return errors.New("the URL has malformed parameters; write them as ?name=value&name=value, with '&' in a value as %26")
		}
		if u.Scheme == "postgres" && pair == "ssl=true" { // JDBC's spelling, which libpq takes too
			name, value = "sslmode", "require"
		}
		if err := u.setParam(name, unescape(value)); err != nil {
			return err
		}
	}
	return badEscape
}

func (u *URL) setParam(name, value string) error {
	_, repeated := u.Params[name]
	afterSecret := slices.ContainsFunc(secretParams, func(secret string) bool { return u.Params[secret] != "" })
	switch {
	case afterSecret && !isKnown(name):
		return errors.New("an unknown parameter follows a password, and may be the rest of it; " +
			"put the password last, in 'quotes' or percent-encoded")
	case repeated && u.Scheme != "postgres": // in libpq the last one counts
		return fmt.Errorf("parameter %s needs exactly one value", name)
	}
	u.Params[name] = value
	return nil
}

// moveParamsToFields applies the parameters by which libpq overrides a part of the URL.
func (u *URL) moveParamsToFields() error {
	hosts, ports := u.hostLists()
	for _, f := range []struct {
		name  string
		field *string
	}{{"host", &hosts}, {"port", &ports}, {"user", &u.User}, {"password", &u.Password}, {"database", &u.Path}, {"dbname", &u.Path}} {
		if value, given := u.Params[f.name]; given {
			*f.field = value
			delete(u.Params, f.name)
		}
	}
	names, numbers := strings.Split(hosts, ","), strings.Split(ports, ",")
	if hosts != "" && len(numbers) > 1 && len(numbers) != len(names) {
		return fmt.Errorf("there are %d ports for %d hosts", len(numbers), len(names))
	}
	u.Hosts = make([]Host, max(len(names), len(numbers)))
	for i := range u.Hosts {
		u.Hosts[i] = Host{names[i%len(names)], numbers[i%len(numbers)]}
	}
	return nil
}

// hostLists returns the hosts and their ports as libpq's two lists.
func (u *URL) hostLists() (hosts, ports string) {
	var names, numbers []string
	for _, h := range u.Hosts {
		names, numbers = append(names, h.Name), append(numbers, h.Port)
	}
	if hosts = strings.Join(names, ","); strings.Trim(hosts, ",") == "" {
		hosts = ""
	}
	return hosts, strings.Join(numbers, ",")
}

// check refuses a password that has slipped into a part that gets shown, as in
// "user= password=x", where libpq takes all the rest for the user's name.
func (u *URL) check() error {
	shown := []string{u.User, u.Path}
	for i, h := range u.Hosts {
		if n, err := strconv.ParseUint(h.Port, 10, 16); h.Port != "" && (err != nil || n == 0) {
			return fmt.Errorf("host %d has a port that is not a number from 1 to 65535", i+1)
		}
		_, notIP := netip.ParseAddr(h.Name)
		if notIP != nil && !filepath.IsAbs(h.Name) && strings.ContainsAny(h.Name, " \t\r\n#;&=[]:@/?") {
			return fmt.Errorf("host %d has a character that no host name has; separate hosts with commas", i+1)
		}
		shown = append(shown, h.Name)
	}
	for name, value := range u.Params {
		if !slices.Contains(secretParams, name) {
			shown = append(shown, value)
		}
	}
	if slices.ContainsFunc(shown, holdsSecret.MatchString) {
		return errors.New("a value in the connection string seems to hold a password or another URL; look for an empty value or a wrong separator")
	}
	return nil
}
