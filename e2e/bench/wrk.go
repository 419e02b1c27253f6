package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// website is an HTTP server under wrk.
type website struct {
	name, addr string
	pid        int
}

func (s website) label() string     { return s.name }
func (website) takes(workload) bool { return true }

// wrkSummary does not match if wrk reports errors, which it prints between the two lines.
var wrkSummary = regexp.MustCompile(`([1-9]\d*) requests in .*\nRequests/sec: +([\d.]+)`)

func (s website) drive(ctx context.Context, b *bench, w workload) (sample, error) {
	program, err := testenv.Find("wrk")
	if err != nil {
		return unmeasured, err
	}
	return measure(s.pid, func() (done, perSecond float64, err error) {
		out, err := exec.CommandContext(ctx, program, fmt.Sprint("-c", w.clients), fmt.Sprint("-t", min(b.threads, w.clients)),
			fmt.Sprint("-d", b.seconds), "http://"+s.addr+"/api/segment/get/ids").CombinedOutput()
		m := wrkSummary.FindStringSubmatch(string(out))
		if err != nil || m == nil {
			return 0, 0, fmt.Errorf("wrk failed, or some of its requests did:\n%s", out)
		}
		_, err = fmt.Sscan(m[1]+" "+m[2], &done, &perSecond)
		return done, perSecond, err
	})
}

// serveBareHTTP is the least that net/http can do: a counter in memory, on every path.
func serveBareHTTP(socket *os.File) error {
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	var counter atomic.Int64
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(strconv.AppendInt(nil, counter.Add(1), 10))
	}))
}
