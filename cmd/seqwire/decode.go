package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/seqwire/seqwire/internal/idtext"
	"github.com/seqwire/seqwire/snowflake"
)

// maxDecodeLineBytes leaves room for an array of a few hundred thousand IDs.
const maxDecodeLineBytes = 16 << 20

type decodeCommand struct {
	IDs    []string `arg:"" optional:"" name:"id" help:"Snowflakes. With none, or with -, they are read from standard input."`
	Layout string   `default:"twitter" help:"A preset (twitter, js53, burst, fleet), or bit widths such as 41,5,5,12."`
	Epoch  string   `default:"1288834974657" help:"Milliseconds since 1970, or a date."`
	JSON   bool     `help:"Print one JSON object a line."`
}

func (*decodeCommand) Help() string {
	return `It works offline. An ID is a number by itself on a line, or a run of 14 digits or more in any text.

Examples:

  seqwire decode 1541815603606036480
  seqwire decode --epoch 2015-01-01 --json 175928847299117063
  psql -c "SELECT id FROM orders LIMIT 5" | seqwire decode`
}

func (c *decodeCommand) Run(_ context.Context, std *streams) error {
	layout, err := parseLayout(c.Layout, c.Epoch)
	if err != nil {
		return err
	}
	d := decoder{layout: layout, json: c.JSON, out: bufio.NewWriter(std.Out), errs: std.Err}
	args := c.IDs
	if len(args) == 0 {
		args = []string{"-"}
	}
	for _, arg := range args {
		if arg == "-" {
			err = errors.Join(err, d.read(std.In))
		} else if !d.text("", arg) {
			d.fail("", fmt.Errorf("%q is not an ID", arg))
		}
	}
	err = errors.Join(err, d.out.Flush())
	switch {
	case err != nil:
		return err
	case d.failed > 0:
		return fmt.Errorf("%d of %d could not be decoded", d.failed, d.failed+d.decoded)
	case d.decoded == 0:
		return errors.New("found no ID in the input")
	}
	return nil
}

// decoder prints the IDs that it finds in text, and goes on past bad ones.
type decoder struct {
	layout snowflake.Layout
	json   bool
	out    *bufio.Writer
	errs   io.Writer

	decoded, failed int
	warned          bool // one hint is enough for a whole column of the wrong IDs
}

// decodeText reads UTF-8, or what a byte order mark says.
func decodeText(in io.Reader) io.Reader {
	return transform.NewReader(in, utf.BOMOverride(transform.Nop))
}

func (d *decoder) read(in io.Reader) error {
	lines := bufio.NewScanner(decodeText(in))
	lines.Buffer(nil, maxDecodeLineBytes)
	number := 1
	for ; lines.Scan(); number++ {
		d.text(fmt.Sprintf("line %d: ", number), lines.Text())
		if err := d.out.Flush(); err != nil { // someone may be typing
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// text decodes the IDs in a line, and reports whether it had any, good or bad.
func (d *decoder) text(where, text string) (found bool) {
	for id, err := range idtext.Find(text) {
		found = true
		if err == nil {
			err = d.decode(where, id)
		}
		if err != nil {
			d.fail(where, err)
		}
	}
	return found
}

func (d *decoder) decode(where string, id int64) error {
	p, err := d.layout.Decompose(id)
	if err != nil {
		return err
	}
	d.decoded++
	if doubt := idtext.Doubt(d.layout, id, time.Now()); doubt != "" && !d.warned {
		d.warned = true
		fmt.Fprintf(d.errs, "seqwire: %s%d is unlikely to be a snowflake: %s\n", where, id, doubt)
	}
	if !d.json {
		// A failed write shows when the output is flushed.
		fmt.Fprintf(d.out, "%d  %s  worker %d", id, p.Time.Format("2006-01-02 15:04:05.000 UTC"), p.Worker)
		if d.layout.DatacenterBits > 0 {
			fmt.Fprintf(d.out, " (datacenter %d, machine %d)", p.Datacenter, p.Machine)
		}
		fmt.Fprintf(d.out, "  sequence %d\n", p.Sequence)
		return nil
	}
	return json.NewEncoder(d.out).Encode(struct {
		ID         int64  `json:"id,string"` // as a number, JavaScript and jq would round it
		Time       string `json:"time"`
		Worker     int    `json:"worker"`
		Datacenter int    `json:"datacenter"`
		Machine    int    `json:"machine"`
		Sequence   int64  `json:"sequence"`
	}{id, p.Time.Format("2006-01-02T15:04:05.000Z"), p.Worker, p.Datacenter, p.Machine, p.Sequence})
}

func (d *decoder) fail(where string, err error) {
	d.failed++
	fmt.Fprintf(d.errs, "seqwire: %s%v\n", where, err)
}
