package main

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/snowflake"
)

const (
	knownID      = "1541815603606036480"
	knownDecoded = knownID + "  2022-06-28 16:07:40.105 UTC  worker 378 (datacenter 11, machine 26)  sequence 0\n"
)

func runDecode(t *testing.T, input string, args ...string) (out, errs string, status int) {
	var stdout, stderr strings.Builder
	status = run(t.Context(), append([]string{"decode"}, args...), &streams{In: strings.NewReader(input), Out: &stdout, Err: &stderr})
	return stdout.String(), stderr.String(), status
}

func TestDecodeKnownValues(t *testing.T) {
	for args, want := range map[string]string{
		knownID: knownDecoded,
		"--epoch 1420070400000 175928847299117063": "175928847299117063  2016-04-30 11:18:25.796 UTC  worker 32 (datacenter 1, machine 0)  sequence 7\n",
		"--epoch 2015-01-01 --json 175928847299117063": `{"id":"175928847299117063","time":"2016-04-30T11:18:25.796Z",` +
			`"worker":32,"datacenter":1,"machine":0,"sequence":7}` + "\n",
		"--layout js53 --epoch 2020-01-01 129525350400387": "129525350400387  2021-01-01 00:00:00.000 UTC  worker 3  sequence 3\n",
	} {
		if out, errs, status := runDecode(t, "", strings.Fields(args)...); out != want || errs != "" || status != 0 {
			t.Errorf("%s: got %q, %q, status %d; want %q", args, out, errs, status, want)
		}
	}
}

func TestDecodePastedInput(t *testing.T) {
	for _, input := range []string{
		"@\n@",
		"\ufeff @ \r\n\r\n\t@\u200b\r\n",
		"@\r@\r",
		"\xff\xfe" + strings.Join(strings.Split(knownID+"\n"+knownID+"\n", ""), "\x00") + "\x00",
		"    snowflake_id\n---------------------\n @\n @\n(2 rows)\n\nTime: 0.412 ms\n",
		"-[ RECORD 1 ]--\nid | @\n-[ RECORD 2 ]--\nid | @\n",
		`["@",@]`, `{@,@}`, `{"id": "@"} id=@;`, "“@”，‘@’", "@L, @n", "1. #@.\n2) `@`",
		"# from order 17\n@ // 2 of them\n@.0",
		"1,541,815,603,606,036,480\n1 541 815 603 606 036 480",
		"/api/v1/orders/@ ord_@", `{"title":"Flat # 4","id":@,"at":1766682000000} [101,102,103,104] order-@.pdf`,
		"https://shop.example/?q=id%20@&next=%2Fo%3Fids%3D%2522@%2522", "550e8400-e29b-41d4 LIKE '%@%' 100% @",
		`{"url":"https://shop.example:8443/v2/orders/@/items?page=3"} https://shop.example/o?id=@&n=1`,
		"https://example.com/a1/status/@?s=20 １５４１８１５６０３６０６０３６４８０",
	} {
		out, errs, status := runDecode(t, strings.ReplaceAll(input, "@", knownID))
		if out != knownDecoded+knownDecoded || errs != "" || status != 0 {
			t.Errorf("%q: got %q, %q, status %d", input, out, errs, status)
		}
	}
}

func TestDecodeNamesBadInputAndGoesOn(t *testing.T) {
	for input, want := range map[string]string{
		"1.54182E+18":             `line 2: "1.54182E+18" has been rounded`,
		"1,54182E+18":             "has been rounded",
		"-5":                      "-5 is negative",
		"99999999999999999999":    "does not fit a bigint",
		"id=1.541815603606036e18": "has been rounded",
	} {
		out, errs, status := runDecode(t, knownID+"\n"+input+"\n"+knownID)
		if out != knownDecoded+knownDecoded || !strings.Contains(errs, want) || status != 1 {
			t.Errorf("%q: got %q, %q, status %d; want %q", input, out, errs, status, want)
		}
	}
	for args, want := range map[string]string{
		"":                         "no ID",
		"[101,102,103,104]":        "is not an ID",
		"orders":                   `"orders" is not an ID`,
		"--layout js53 " + knownID: "53 bits",
		"--layout js 1":            "--layout",
		"--epoch yesterday 1":      "--epoch",
	} {
		if out, errs, status := runDecode(t, "id\n", strings.Fields(args)...); out != "" || !strings.Contains(errs, want) || status != 1 {
			t.Errorf("%q: got %q, %q, status %d; want %q", args, out, errs, status, want)
		}
	}
}

func TestDecodeDoubtsWhatIsNoSnowflake(t *testing.T) {
	for id, want := range map[string]string{
		"42":                  "too small",
		"1766682000000":       "too small",
		"2026052200017":       "daily",
		"202605220000000017":  "daily",
		"9000000000000000000": "future",
	} {
		out, errs, status := runDecode(t, id+"\n"+id)
		if strings.Count(out, id+"  ") != 2 || strings.Count(errs, want) != 1 || status != 0 {
			t.Errorf("%s: got %q, %q, status %d; want one hint with %q", id, out, errs, status, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("id\n---\n 1,541,815,603,606,036,480L\n(1 row)")
	f.Fuzz(func(t *testing.T, before string) {
		var out strings.Builder
		d := decoder{layout: snowflake.DefaultLayout(), out: bufio.NewWriter(&out), errs: io.Discard}
		if err := d.read(strings.NewReader("\n" + before + "\n" + knownID)); err != nil || !strings.HasSuffix(out.String(), knownDecoded) {
			t.Errorf("the line after %q gave %q, %v", before, &out, err)
		}
	})
}
