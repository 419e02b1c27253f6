package connstring_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/connstring"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestPublicURLKeepsTheWayAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"postgresql://u:p@ss@a:1,[::1]:2/db?sslpassword=x&sslmode=require":    "postgres://u@a:1,[::1]:2/db?sslmode=require",
		"host = a,b port=7 user='o\\'x y' password = 'a b' dbname=d":          "postgres://o%27x%20y@a:7,b:7/d",
		"postgres://h:1/db?user=me@example.com&password=a@b&ssl=true":         "postgres://me%40example.com@h:1/db?sslmode=require",
		"postgres://u@:1/db?host=/run/pg&seqwire_app=shop&search_path=x":      "postgres://u@%2Frun%2Fpg:1/db?seqwire_app=shop",
		"postgres://u@db:1?hostaddr=127.0.0.1&target_session_attrs=primary\n": "postgres://u@db:1?hostaddr=127.0.0.1&target_session_attrs=primary",
	} {
		for range 2 { // the second time, from what was printed
			cfg, err := connstring.Postgres(text)
			testenv.Check(t, err)
			if text = connstring.PublicURL(cfg); text != want {
				t.Errorf("got %s, want %s", text, want)
			}
		}
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:p@ss@a:1,[::1]/db?sslpassword=x": "postgres://u@a:1,[::1]/db",
		" REDIS://:secret@cache/0\n":                   "redis://cache/0",
		"redis://secret@cache":                         "redis://cache",
		"etcd://u:p@a,b/x/y?tls=true":                  "etcd://u@a,b/x/y",
		"":                                             "(malformed connection string)",
	} {
		if got := connstring.Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

// places are connection strings, right and wrong, with a password written into them as it is.
var places = []string{
	"postgres://u:%s@h/db", "postgres://u:%s@h:1,g:2?sslmode=bad", "postgresql://u:%s@h:x/db", "mysql://u:%s@h/db", "redis://:%s@h",
	"postgres://h/db?password=%s", "postgres://h?sslpassword=%s&sslmode=bad", "postgres://h/db&password=%s", "postgres://h/db password=%s",
	"postgres://h/db?sslmode=require;password=%s", "postgres:/u:%s@h/db?sslmode=require", "u:%s@h", "jdbc:postgresql://u:%s@h", "postgres//u:%s@h",
	"host=h password=%s", "password = %s sslmode=bad", "password='%s' port=x", "user= password=%s", "host=h dbname= password=%s",
	"Host=h;Password=%s", "dbname=postgres://u:%s@h", "host=u:%s@h", "postgres://h/a,postgres://u:%s@h/b",
}

// marker stands for the letters of a password. No message has it.
const marker = "zq"

// checkPassword puts a marker at both ends of each piece of a password, and looks for it in all that can be shown.
func checkPassword(t *testing.T, pieces []string) {
	password := marker + strings.Join(pieces, marker) + marker
	for _, place := range places {
		text := fmt.Sprintf(place, password)
		shown := connstring.Redact(text)
		cfg, err := connstring.Postgres(text)
		if err == nil {
			shown += fmt.Sprint(connstring.PublicURL(cfg), connstring.Address(cfg), cfg.RuntimeParams) // a server's error names a setting
		}
		if shown += fmt.Sprint(" ", err); strings.Contains(strings.ToLower(shown), marker) {
			t.Fatalf("%q shows as %q", text, shown)
		}
	}
	if strings.Contains(password, "\x00") {
		return
	}
	for _, text := range []string{
		"postgres://" + url.UserPassword("u", password).String() + "@h",
		"password='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password) + "' host=h",
	} {
		if cfg, err := connstring.Postgres(text); err != nil || cfg.Password != password {
			t.Fatalf("%q does not give the password %q (%v)", text, password, err)
		}
	}
}

func TestNoPartOfAPasswordIsShown(t *testing.T) {
	pieces := append(strings.Split(`@/?#%:&= '"\,;[]+`+"\n\t\x00é\xff", ""), "://", "%40", "%2F", ":1/", ":1,", " = ", "' ", "/?")
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		chosen := make([]string, random.IntN(5))
		for i := range chosen {
			chosen[i] = pieces[random.IntN(len(pieces))]
		}
		checkPassword(t, chosen)
	}
}

func FuzzNoPartOfAPasswordIsShown(f *testing.F) {
	f.Add("@/")
	f.Add(" =")
	f.Fuzz(func(t *testing.T, punctuation string) {
		_ = connstring.Redact(punctuation)
		checkPassword(t, strings.Split(punctuation, ""))
	})
}

func TestAPoolReadsARenewedPassfile(t *testing.T) {
	passfile := filepath.Join(t.TempDir(), "pgpass")
	testenv.Check(t, os.WriteFile(passfile, []byte("*:*:*:u:old\n"), 0o600))
	pool, err := connstring.Pool("postgres://u@h/db?passfile=" + passfile)
	testenv.Check(t, err)
	pool.ConnConfig.RuntimeParams["application_name"] = "kept"
	testenv.Check(t, os.WriteFile(passfile, []byte("*:*:*:u:new\n"), 0o600))
	testenv.Check(t, pool.BeforeConnect(t.Context(), pool.ConnConfig))
	if cfg := pool.ConnConfig; cfg.Password != "new" || cfg.RuntimeParams["application_name"] != "kept" {
		t.Errorf("password %q, settings %v", cfg.Password, cfg.RuntimeParams)
	}
}
