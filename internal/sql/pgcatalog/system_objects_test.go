package pgcatalog

import "testing"

// A signature that is read prints as one that reads the same.
func FuzzSignature(f *testing.F) {
	for _, seed := range []string{"f()", `"a(b" ( numeric(4,2), "char"[] )`, "-(none,int2)", "f(int4,)", "f((("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, types, err := parseSignature(text)
		if err != nil {
			return
		}
		printed := name + "(" + typeNames(types, ",") + ")"
		if _, again, err := parseSignature(printed); err != nil || !sameOIDs(types, again) {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, printed, again, err)
		}
	})
}
