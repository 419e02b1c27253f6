package main

import (
	"context"
	"errors"
	"os"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// deployed measures the paths that production uses, and the server's own limit.
func deployed(ctx context.Context, b *bench) error {
	return errors.Join(overTLS(ctx, b), ownLimit(ctx, b))
}

func overTLS(ctx context.Context, b *bench) error {
	dir, err := os.MkdirTemp("", "seqwire-bench")
	if err != nil {
		return err
	}
	b.closers = append(b.closers, func() { _ = os.RemoveAll(dir) })
	cert, err := testenv.WriteCert(dir)
	if err != nil {
		return err
	}
	n, err := b.startNode(ctx, "seqwire, no TLS", "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile, "--allow-plaintext")
	if err != nil {
		return err
	}
	postgres, err := b.startPostgresBy(ctx, testenv.StartPostgres, cert)
	if err != nil {
		return err
	}
	responder, err := b.startPeer(responderPeer, certVariable+"="+dir)
	if err != nil {
		return err
	}
	ours, peer, limit := n.encrypted("seqwire"), postgres.encrypted("PostgreSQL"), responder.encrypted(responderPeer)
	w := workload{name: "16 clients over TLS", clients: 16}
	works, servers := []workload{w}, []driver{ours, n, peer, limit}
	all, err := b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("`nextval`, IDs a second", all, works, servers, peer)
	b.cpu("Server CPU per ID, µs", all, works, servers)
	b.check("over TLS: CPU per ID against the responder's", atMost(1.15, times), all.of(w, ours).cpu/all.of(w, limit).cpu)
	return nil
}

func ownLimit(ctx context.Context, b *bench) error {
	n, err := b.startNode(ctx, "seqwire")
	if err != nil {
		return err
	}
	responder, err := b.startPeer(responderPeer)
	if err != nil {
		return err
	}
	volatile, err := b.startRedis("Redis, no persistence", map[string]string{"appendonly": "no"})
	if err != nil {
		return err
	}
	ours, limit := generated{n.name, n.address(), n.pid, postgresExchange}, generated{responder.name, responder.address(), responder.pid, postgresExchange}
	redis := generated{volatile.name, volatile.server.Addr, volatile.server.PID(), redisExchange}
	works := []workload{{name: "16 light clients", clients: 16}, {name: "light pipelines of 100", clients: 4, pipeline: 100}}
	servers := []driver{ours, redis, limit}
	all, err := b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("IDs a second", all, works, servers, redis)
	b.cpu("Server CPU per ID, µs", all, works, servers)
	b.check("16 light clients: against the responder", atLeast(0.9, percent), all.ratio(works[0], ours, limit))
	b.check("light pipelines: against the responder", atLeast(0.85, percent), all.ratio(works[1], ours, limit))
	b.check("light pipelines: against Redis", atLeast(1.5, times), all.ratio(works[1], ours, redis))
	return nil
}
