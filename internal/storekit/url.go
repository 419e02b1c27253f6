package storekit

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// URL is scheme://[user[:password]@]host[:port][,...][/path][?query]. net/url
// takes only one host, and quotes the whole URL, password too, in its errors.
type URL struct {
	Scheme         string // in lower case
	User, Password string
	Hosts          []string // as written; there is at least one, perhaps empty
	Path           string   // without the leading slash
	Query          url.Values
}

// ParseURL splits a URL. Its errors quote none of it: in a malformed URL any
// part may be a piece of the password.
func ParseURL(raw string) (*URL, error) {
	scheme, rest, ok := strings.Cut(strings.TrimSpace(raw), "://")
	u := &URL{Scheme: strings.ToLower(scheme)}
	if !ok || scheme == "" || strings.Trim(u.Scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") != "" {
		return nil, errors.New("store URL must start with a scheme, as in postgres://host/database")
	}
	var errUser, errPassword, errPath, errQuery error
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if strings.ContainsAny(rest[:at], "/?") {
			return nil, errors.New("store URL is ambiguous: write '/' and '?' in a password as %2F and %3F, and '@' after the host as %40")
		}
		user, password, _ := strings.Cut(rest[:at], ":")
		u.User, errUser = url.PathUnescape(user)
		u.Password, errPassword = url.PathUnescape(password)
		rest = rest[at+1:]
	}
	rest, query, _ := strings.Cut(rest, "?")
	hosts, path, _ := strings.Cut(rest, "/")
	u.Path, errPath = url.PathUnescape(strings.TrimSuffix(path, "/"))
	u.Query, errQuery = url.ParseQuery(strings.ReplaceAll(query, "+", "%2B")) // as in libpq, + is no space
	switch {
	case errUser != nil || errPassword != nil || errPath != nil:
		return nil, errors.New("store URL has a '%' that two hex digits do not follow; write '%' itself as %25")
	case errQuery != nil:
		return nil, errors.New("store URL has malformed parameters; write them as ?name=value&name=value, with '%' as %25")
	}
	u.Hosts = strings.Split(hosts, ",")
	for i, host := range u.Hosts {
		if _, _, err := splitHost(host); err != nil {
			return nil, fmt.Errorf("store URL: host %d %w", i+1, err)
		}
	}
	return u, nil
}

func splitHost(hostPort string) (host, port string, err error) {
	host = strings.Trim(hostPort, "[]")
	if strings.Contains(hostPort, ":") && !strings.HasSuffix(hostPort, "]") {
		host, port, err = net.SplitHostPort(hostPort)
		if err != nil {
			return "", "", errors.New("is not host:port; an IPv6 address goes in brackets")
		}
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return "", "", errors.New("has a port that is not a number from 1 to 65535")
		}
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || strings.ContainsRune("#;&=[]", r) }) {
		return "", "", errors.New("has a character that no host name has; separate hosts with commas")
	}
	return host, port, nil
}

// String returns the URL with no password and no parameters, which can hold
// passwords too.
func (u *URL) String() string { return u.format(url.User(u.User), nil) }

// WithSecrets returns the whole URL, for a driver.
func (u *URL) WithSecrets() string {
	if u.Password == "" {
		return u.format(url.User(u.User), u.Query)
	}
	return u.format(url.UserPassword(u.User, u.Password), u.Query)
}

func (u *URL) format(user *url.Userinfo, query url.Values) string {
	s := u.Scheme + "://"
	if name := user.String(); name != "" {
		s += name + "@"
	}
	s += strings.Join(u.Hosts, ",")
	if u.Path != "" || len(query) > 0 {
		s += "/" + strings.ReplaceAll((&url.URL{Path: u.Path}).EscapedPath(), "@", "%40")
	}
	if len(query) > 0 {
		s += "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	return s
}

// Target is a URL whose only parameters are those of TLS, made ready to dial.
type Target struct {
	*URL
	Addrs []string    // host:port
	TLS   *tls.Config // nil for none
}

// ParseTarget parses a URL with one of the schemes.
func ParseTarget(raw, defaultPort string, schemes ...string) (*Target, error) {
	u, err := ParseURL(raw)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(schemes, u.Scheme) {
		return nil, fmt.Errorf("store URL must start with %s://", schemes[0])
	}
	t := &Target{URL: u}
	for i, hostPort := range u.Hosts {
		host, port, _ := splitHost(hostPort) // ParseURL checked it
		if host == "" {
			return nil, fmt.Errorf("store URL: host %d is missing", i+1)
		}
		if port == "" {
			port = defaultPort
		}
		t.Addrs = append(t.Addrs, net.JoinHostPort(host, port))
	}
	t.TLS, err = parseTLS(u.Query, u.Scheme == "rediss")
	if err != nil {
		return nil, fmt.Errorf("store URL: %w", err)
	}
	return t, nil
}

var tlsParameters = []string{"tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"}

func parseTLS(query url.Values, implied bool) (*tls.Config, error) {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case !slices.Contains(tlsParameters, name):
			return nil, fmt.Errorf("unknown parameter %q; the known ones are %s", name, strings.Join(tlsParameters, ", "))
		case len(query[name]) > 1 || query.Get(name) == "":
			return nil, fmt.Errorf("parameter %s needs exactly one value", name)
		}
	}
	switch mode := query.Get("tls"); {
	case mode == "false" && (len(query) > 1 || implied):
		return nil, errors.New("tls=false contradicts the rest of the URL")
	case mode == "false", len(query) == 0 && !implied:
		return nil, nil
	case mode != "" && mode != "true":
		return nil, errors.New("parameter tls must be true or false")
	case query.Has("tls-cert") != query.Has("tls-key"):
		return nil, errors.New("tls-cert and tls-key go together")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: query.Get("tls-server-name")}
	if path := query.Get("tls-ca"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls-ca: %s holds no PEM certificate", path)
		}
	}
	if query.Has("tls-cert") {
		pair, err := tls.LoadX509KeyPair(query.Get("tls-cert"), query.Get("tls-key"))
		if err != nil {
			return nil, fmt.Errorf("tls-cert and tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
