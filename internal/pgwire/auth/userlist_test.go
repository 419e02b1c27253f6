package auth

import (
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestUserlistReadsTheSameHoweverSaved(t *testing.T) {
	const plain = "\"app\" \"s3 cret\"\n\"o\"\"k\" \"pä;#\"\"\"\n"
	want := map[string]string{"app": "s3 cret", `o"k`: `pä;#"`}
	wide := []byte{0xff, 0xfe}
	for _, u := range utf16.Encode([]rune(plain)) {
		wide = append(wide, byte(u), byte(u>>8))
	}
	for name, file := range map[string]string{
		"plain":            plain,
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":              "\ufeff" + plain,
		"UTF-16":           string(wide),
		"no final newline": strings.TrimSpace(plain),
		"comments":         "# users\n\n; more\n" + strings.ReplaceAll(plain, "\n", " ; note\n\n"),
		"stray spaces":     "  " + strings.NewReplacer(`" "`, "\" \t\u00a0\"", "\n", " \t\n ").Replace(plain),
		"third field":      strings.ReplaceAll(plain, "\n", " \"\"\n"),
	} {
		if got, err := parseUserlist([]byte(file)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadLineIsNamedButNotQuoted(t *testing.T) {
	for line, cause := range map[string]string{
		`b hunter2`:                                "double quotes",
		`"b" "hunter2`:                             "double quotes",
		`“b” “hunter2”`:                            "double quotes",
		`"b" "hunter2"x"`:                          "double quotes",
		`"a" "hunter2"`:                            "already on line 1",
		"\"b\" \"hunter2\xe9\"":                    "UTF-8",
		`"b" "SCRAM-SHA-256$1:hunter2"`:            "damaged",
		`"b" "md5` + strings.Repeat("a", 32) + `"`: "MD5",
	} {
		_, err := parseUserlist([]byte("\"a\" \"x\"\r\n\r\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestCheckFollowsReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	line, err := Line("app", "first")
	if err != nil {
		t.Fatal(err)
	}
	write(line)
	u, err := LoadUsers(path, nil, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	if !u.Check("app", "first") || u.Check("app", "second") || u.Check("nobody", "first") {
		t.Error("the first file is not in force")
	}
	write("broken")
	if u.Reload() == nil || !u.Check("app", "first") {
		t.Error("a broken file must be refused and change nothing")
	}
	write(`"app" "second"`)
	if u.Reload() != nil || u.Check("app", "first") || !u.Check("app", "second") {
		t.Error("the second file is not in force")
	}
}

func FuzzUserlist(f *testing.F) {
	f.Add([]byte("\"a\" \"b\"\n#c\n\"d\"\"\" \"SCRAM-SHA-256$4096:YQ==$YQ==:YQ==\""))
	f.Fuzz(func(t *testing.T, file []byte) {
		secrets, _ := parseUserlist(file)
		for user, secret := range secrets {
			if user == "" {
				t.Fatalf("accepted user %q with secret %q", user, secret)
			}
		}
	})
}
