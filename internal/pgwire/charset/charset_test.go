package charset

import "testing"

func TestFind(t *testing.T) {
	for name, want := range map[string]string{"'utf-8'": "UTF8", "Unicode": "UTF8", "iso-8859-1": "LATIN1", "sql_ascii": "SQL_ASCII"} {
		if e := Find(name); e == nil || e.Name != want {
			t.Errorf("Find(%q) = %v, want %s", name, e, want)
		}
	}
	for _, name := range []string{"", "-", "klingon"} {
		if e := Find(name); e != nil {
			t.Errorf("Find(%q) = %s", name, e.Name)
		}
	}
}

func TestConversions(t *testing.T) {
	latin1 := Find("LATIN1")
	if got, err := latin1.Decode([]byte("caf\xe9")); err != nil || string(got) != "café" {
		t.Errorf("Decode = %q, %v", got, err)
	}
	if got, err := latin1.Encode([]byte("café")); err != nil || string(got) != "caf\xe9" {
		t.Errorf("Encode = %q, %v", got, err)
	}
	const lacks = `character with byte sequence 0xe2 0x82 0xac in encoding "UTF8" has no equivalent in encoding "LATIN1"`
	if _, err := latin1.Encode([]byte("é€")); err == nil || err.Error() != lacks {
		t.Errorf("Encode of a euro sign: %v", err)
	}
	for text, want := range map[string]string{"a\xe9bc": "0xe9 0x62 0x63", "\ufffd\xff": "0xff", "a\x00": "0x00", "\xc3": "0xc3"} {
		if _, err := UTF8.Decode([]byte(text)); err == nil || err.Error() != `invalid byte sequence for encoding "UTF8": `+want {
			t.Errorf("Decode(%q): %v", text, err)
		}
	}
}
