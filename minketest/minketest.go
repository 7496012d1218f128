// Package minketest runs a real Minke inside a Go test.
//
//	func TestOrders(t *testing.T) {
//		server := minketest.Start(t)
//		client := gohbase.NewClient(server.ZooKeeper)
//		...
//	}
//
// Each server has its own ports and folder, so tests can run in parallel.
package minketest

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/standalone"
)

// A Server is where clients reach a running Minke.
type Server struct {
	// ZooKeeper is the quorum to give a client, as host:port.
	ZooKeeper string
	// Address is the host:port of the RPC services and the RPC registry.
	Address string
}

// Start runs a server on free loopback ports and a temporary folder until the test
// ends. Each setting is "key=value", as in hbase-site.xml; no file is read.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	values := map[string]string{
		"hbase.master.port": "0", "hbase.zookeeper.property.clientPort": "0", "hbase.master.hostname": "127.0.0.1",
		"minke.memory": "256m",
		// The folder does not outlive the test, so a power cut can cost nothing.
		"hbase.wal.hsync": "false",
	}
	for _, setting := range settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			t.Fatalf("minketest: setting %q is not key=value", setting)
		}
		values[key] = value
	}
	options, err := standalone.Configure(config.New(values), t.TempDir())
	if err != nil {
		t.Fatalf("minketest: %v", err)
	}
	options.Server.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	server, err := standalone.Start(options)
	if err != nil {
		t.Fatalf("minketest: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Errorf("minketest: stopping: %v", err)
		}
	})
	return &Server{ZooKeeper: server.ZooKeeper, Address: server.Address}
}
