package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/seqwire/seqwire/internal/sleep"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// redisServer is a Redis under redis-benchmark's INCR.
type redisServer struct {
	name   string
	server *testenv.Store
}

func (b *bench) startRedis(name string, settings map[string]string) (redisServer, error) {
	server, err := testenv.StartRedis(testenv.Options{Settings: settings})
	if err != nil {
		return redisServer{}, err
	}
	b.own(server)
	return redisServer{name, server}, nil
}

func (r redisServer) label() string { return r.name }

// takes leaves out what Redis has no equal of. redis-benchmark cannot hold a rate.
func (redisServer) takes(w workload) bool { return !w.simple && !w.batch && !w.timed }

// drive reads the counter at both ends of a round, because redis-benchmark runs
// for a number of requests and not for a time.
func (r redisServer) drive(ctx context.Context, b *bench, w workload) (sample, error) {
	program, err := testenv.Find("redis-benchmark")
	if err != nil {
		return unmeasured, err
	}
	client := redis.NewClient(&redis.Options{Addr: r.server.Addr, ReadTimeout: time.Minute})
	defer client.Close()
	if err := client.Set(ctx, "ids", 0, 0).Err(); err != nil {
		return unmeasured, err
	}
	args := []string{
		"-h", "127.0.0.1", "-p", fmt.Sprint(r.server.Port), "-q", "-l", "-n", "100000000",
		"-c", fmt.Sprint(w.clients), "-P", fmt.Sprint(max(1, w.pipeline)),
	}
	if threads := min(b.threads, w.clients); threads > 1 {
		args = append(args, "--threads", fmt.Sprint(threads))
	}
	ctx, stop := context.WithCancelCause(ctx)
	cmd, exited := exec.CommandContext(ctx, program, append(args, "INCR", "ids")...), make(chan struct{})
	go func() {
		defer close(exited)
		var complaint bytes.Buffer
		cmd.Stderr = &complaint
		err := cmd.Run()
		stop(errors.Join(err, errors.New("redis-benchmark ended early: "+complaint.String())))
	}()
	defer func() { stop(nil); <-exited }()

	var first, last redisReading
	for first.count == 0 && err == nil {
		first, err = r.readAfter(ctx, client, 20*time.Millisecond)
	}
	if err == nil {
		last, err = r.readAfter(ctx, client, time.Duration(b.seconds)*time.Second)
	}
	if err != nil {
		return unmeasured, errors.Join(err, context.Cause(ctx))
	}
	s, ids := unmeasured, float64(last.count-first.count)
	s.rate, s.cpu = ids/last.at.Sub(first.at).Seconds(), float64((last.cpu-first.cpu).Microseconds())/ids
	return s, nil
}

type redisReading struct {
	count int64
	cpu   time.Duration
	at    time.Time
}

func (r redisServer) readAfter(ctx context.Context, client *redis.Client, wait time.Duration) (now redisReading, err error) {
	if err := sleep.For(ctx, wait); err != nil {
		return now, err
	}
	now.count, err = client.Get(ctx, "ids").Int64()
	if err != nil {
		return now, err
	}
	now.at = time.Now()
	now.cpu, err = treeCPU(r.server.PID())
	return now, err
}
