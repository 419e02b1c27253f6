package install

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/connstring"
	"github.com/seqwire/seqwire/sqlparse"
)

// defaultPort is where seqwire listens unless told otherwise.
const defaultPort = "7432"

// maxHosts keeps each host's share of the timeout useful.
const maxHosts = 16

// Callback is how the database reaches seqwire, as libpq's connection keywords.
type Callback map[string]string

// NewCallback returns the callback that goes where the command's own connection
// to seqwire does, changed by whatever override gives. That is empty, HOST:PORT
// with commas between several, or a postgres:// URL. It has a user only if the
// URL names one.
func NewCallback(own *pgconn.Config, override string) (Callback, error) {
	c := Callback{"dbname": sqlclient.Database}
	var hosts, ports []string
	var plain, encrypted bool
	for _, f := range append([]*pgconn.FallbackConfig{{Host: own.Host, Port: own.Port, TLSConfig: own.TLSConfig}}, own.Fallbacks...) {
		plain, encrypted = plain || f.TLSConfig == nil, encrypted || f.TLSConfig != nil
		port := strconv.Itoa(int(f.Port))
		if n := len(hosts); n == 0 || hosts[n-1] != f.Host || ports[n-1] != port {
			hosts, ports = append(hosts, f.Host), append(ports, port)
		}
	}
	if encrypted && !plain {
		c["sslmode"] = "require"
	}
	c["host"], c["port"] = strings.Join(hosts, ","), strings.Join(ports, ",")
	if err := c.override(override); err != nil {
		return nil, fmt.Errorf("--callback: %w", err)
	}
	if c["user"] == "" && c["password"] != "" {
		return nil, errors.New("--callback: a password needs a user")
	}
	if len(c.numbers()) > maxHosts {
		return nil, fmt.Errorf("the callback may have at most %d hosts; name fewer with --callback", maxHosts)
	}
	return c, nil
}

func (c Callback) override(text string) error {
	if !strings.Contains(text, "://") {
		text = "postgres://" + text
	}
	u, err := connstring.Parse(text)
	if err != nil {
		return err
	}
	if u.Scheme != "postgres" {
		return errors.New("want HOST:PORT or a postgres:// URL")
	}
	maps.Copy(c, u.Params)
	c["user"], c["password"] = u.User, u.Password
	if len(u.Hosts) == 1 && u.Hosts[0] == (connstring.Host{}) {
		return nil
	}
	var hosts, ports []string
	for _, h := range u.Hosts {
		if h.Name == "" {
			return errors.New("want a host, and a port from 1 to 65535")
		}
		hosts, ports = append(hosts, h.Name), append(ports, cmp.Or(h.Port, defaultPort))
	}
	c["host"], c["port"] = strings.Join(hosts, ","), strings.Join(ports, ",")
	return nil
}

// String describes the callback without its password.
func (c Callback) String() string {
	return fmt.Sprintf("host %s, port %s, user %s", c["host"], c["port"], c["user"])
}

func (c Callback) stamp() string {
	h := fnv.New32a()
	fmt.Fprint(h, c.String(), c["sslmode"], c["options"])
	return fmt.Sprintf("%08x", h.Sum32())
}

// numbers returns the numbers of the hosts, from 1.
func (c Callback) numbers() []int {
	numbers := make([]int, strings.Count(c["host"], ",")+1)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

// only returns the callback with just the host of that number.
func (c Callback) only(number int) Callback {
	one := maps.Clone(c)
	for _, key := range []string{"host", "hostaddr", "port"} {
		if list := strings.Split(c[key], ","); len(list) >= number {
			one[key] = list[number-1]
		}
	}
	return one
}

// servers returns the statements that define the foreign servers seqwire.dial
// uses, two for each host, all but the password. A user mapping hides that from
// other roles, and unlike a table it does not stop them from running pg_dump.
func (c Callback) servers(timeout time.Duration) (statements []string) {
	numbers := c.numbers()
	turn := timeout / time.Duration(len(numbers))
	mapping := Callback{"user": c["user"]}
	for _, number := range numbers {
		define := func(name string, options Callback) {
			if number > 1 {
				name += "_" + strconv.Itoa(number)
			}
			statements = append(statements,
				fmt.Sprintf("CREATE SERVER %s FOREIGN DATA WRAPPER dblink_fdw OPTIONS (%s)", name, options.list()),
				fmt.Sprintf("CREATE USER MAPPING FOR CURRENT_USER SERVER %s OPTIONS (%s)", name, mapping.list()))
		}
		server := c.only(number)
		delete(server, "user")
		delete(server, "password")
		server["application_name"] = cmp.Or(server["application_name"], "seqwire callback")
		// From PostgreSQL 16 dblink ignores connect_timeout. The kernel's own
		// timeout still ends the wait for a host that does not answer.
		server["connect_timeout"] = cmp.Or(server["connect_timeout"], strconv.Itoa(max(2, int(turn.Seconds()))))
		server["tcp_user_timeout"] = cmp.Or(server["tcp_user_timeout"], strconv.FormatInt(max(1, turn.Milliseconds()), 10))
		define("seqwire_admin", server)
		server["options"] = strings.TrimSpace(server["options"] + " -c seqwire.draw_only=on")
		define("seqwire_draw", server)
	}
	return statements
}

func (c Callback) list() string {
	var options []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if c[key] != "" {
			options = append(options, sqlparse.QuoteIdent(key)+" "+sqlparse.QuoteLiteral(c[key]))
		}
	}
	return strings.Join(options, ", ")
}
