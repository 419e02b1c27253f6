package testenv

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"syscall"
)

// Etcd is an etcd cluster. With a password, its one user is root.
type Etcd struct {
	Members []*Server
	url     url.URL
}

// URL is the argument for --store. It names every member.
func (e *Etcd) URL() string { return e.url.String() }

// StartEtcd starts a cluster of one member.
func StartEtcd(opts Options) (*Etcd, error) { return startEtcd(1, opts, nil) }

// StartEtcdCluster starts a cluster of three members.
func StartEtcdCluster(opts Options) (*Etcd, error) { return startEtcd(3, opts, nil) }

// StartEtcdClusterVia is StartEtcdCluster with a proxy before each member. Given the
// address that a member listens on for its peers, front returns the one that they dial.
func StartEtcdClusterVia(front func(member int, addr string) (string, error)) (*Etcd, error) {
	return startEtcd(3, Options{}, front)
}

func startEtcd(size int, opts Options, front func(int, string) (string, error)) (_ *Etcd, err error) {
	program, err := Find("etcd")
	if err != nil {
		return nil, err
	}
	e := new(Etcd)
	defer func() {
		if err != nil {
			e.Close()
		}
	}()
	var addrs, listeners, peers, cluster []string
	for i := range size {
		s, err := newServer("etcd", "", syscall.SIGTERM, syscall.SIGKILL)
		if err != nil {
			return nil, err
		}
		e.Members = append(e.Members, s)
		peer, _, err := s.reservePort()
		if err != nil {
			return nil, err
		}
		listeners = append(listeners, "http://"+peer)
		if front != nil {
			peer, err = front(i, peer)
			if err != nil {
				return nil, err
			}
		}
		addrs, peers = append(addrs, s.Addr), append(peers, "http://"+peer)
		cluster = append(cluster, fmt.Sprintf("m%d=http://%s", i, peer))
	}
	for i, s := range e.Members {
		client := "http://" + s.Addr
		settings := map[string]string{"heartbeat-interval": "50", "election-timeout": "500", "bcrypt-cost": "4"}
		if opts.TLS != nil {
			client = "https://" + s.Addr
			settings["cert-file"], settings["key-file"] = s.path("cert.pem"), s.path("key.pem")
		}
		if err := s.installCert(opts.TLS); err != nil {
			return nil, err
		}
		s.argv = append([]string{
			program, fmt.Sprintf("--name=m%d", i), "--data-dir=" + s.path("data"),
			"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
			"--listen-peer-urls=" + listeners[i], "--initial-advertise-peer-urls=" + peers[i],
			"--initial-cluster=" + strings.Join(cluster, ","),
		}, opts.settings("--%s=%s", settings)...)
		s.ready = func(ctx context.Context) error {
			return expect(ctx, s.Addr, opts.TLS, "GET /health HTTP/1.0\r\n\r\n", `"health":"true"`)
		}
	}
	if err := e.Restart(); err != nil {
		return nil, err
	}
	e.url = url.URL{Scheme: "etcd", Host: strings.Join(addrs, ","), RawQuery: opts.TLS.query()}
	if opts.Password == "" {
		return e, nil
	}
	e.url.User = url.UserPassword("root", opts.Password)
	return e, e.enableAuth(opts)
}

// enableAuth uses etcd's JSON gateway, which spares every test the gRPC client.
func (e *Etcd) enableAuth(opts Options) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	password, _ := json.Marshal(opts.Password) // a string always marshals
	for _, call := range [][2]string{
		{"user/add", fmt.Sprintf(`{"name":"root","password":%s}`, password)},
		{"role/add", `{"name":"root"}`},
		{"user/grant", `{"user":"root","role":"root"}`},
		{"enable", `{}`},
	} {
		request := fmt.Sprintf("POST /v3/auth/%s HTTP/1.0\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", call[0], len(call[1]), call[1])
		if err := expect(ctx, e.Members[0].Addr, opts.TLS, request, "200 OK"); err != nil {
			return fmt.Errorf("etcd auth/%s: %w", call[0], err)
		}
	}
	return nil
}

// Restart kills and starts all members, and waits for them to agree on a leader.
func (e *Etcd) Restart() error {
	e.Kill()
	for _, step := range []func(*Server) error{(*Server).launch, (*Server).await} {
		for _, s := range e.Members {
			if err := step(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// Kill ends all members as a crash would.
func (e *Etcd) Kill() {
	for _, s := range e.Members {
		s.Kill()
	}
}

// Close kills all members and removes their directories.
func (e *Etcd) Close() {
	for _, s := range e.Members {
		s.Close()
	}

}
