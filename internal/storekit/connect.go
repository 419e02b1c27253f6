package storekit

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"
)

const (
	// ConnectTimeout is how long one host may take before the next is tried.
	ConnectTimeout = 5 * time.Second

	// RecheckEvery is the lifetime of a connection to a server whose settings
	// can change as it runs. Each new connection checks them.
	RecheckEvery = time.Minute

	// MaxConnections bounds a node's connections to its store.
	MaxConnections = 4

	// PageRecords is how many records List asks for at a time.
	PageRecords = 500
)

// Dial connects to addr, with TLS if the target has it.
func (t *Target) Dial(ctx context.Context, addr string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: ConnectTimeout}
	if t.TLS == nil {
		return dialer.DialContext(ctx, "tcp", addr)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: t.TLS}).DialContext(ctx, "tcp", addr)
}

// FirstHost returns the first connection that connect makes to one of addrs.
// The hosts share the time that ctx has, so a silent one cannot hide the rest.
func FirstHost[C any](ctx context.Context, addrs []string, connect func(context.Context, string) (C, error)) (conn C, err error) {
	for i, addr := range addrs {
		limit := ConnectTimeout
		if deadline, ok := ctx.Deadline(); ok {
			limit = min(limit, time.Until(deadline)/time.Duration(len(addrs)-i))
		}
		hostCtx, cancel := context.WithTimeout(ctx, limit)
		c, hostErr := connect(hostCtx, addr)
		cancel()
		switch {
		case hostErr == nil:
			return c, nil
		case len(addrs) == 1:
			err = hostErr
		case err == nil:
			err = fmt.Errorf("%s: %w", addr, hostErr)
		default:
			err = fmt.Errorf("%w; %s: %w", err, addr, hostErr)
		}
	}
	return conn, err
}
