package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"time"

	"github.com/go-zookeeper/zk"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

// findMeta asks where hbase:meta is, and returns that server's address.
func (c *Client) findMeta(ctx context.Context) (string, error) {
	return c.discover(ctx, "hbase:meta", func(ctx context.Context, address string) (*pb.ServerName, error) {
		if len(c.config.ZooKeeper) > 0 {
			var node pb.MetaRegionServer
			err := readZNode(ctx, address, path.Join(c.config.ZNode, "meta-region-server"), &node)
			return node.Server, err
		}
		var response pb.GetMetaRegionLocationsResponse
		err := c.askRegistry(ctx, address, "GetMetaRegionLocations", &pb.GetMetaRegionLocationsRequest{}, &response)
		for _, location := range response.MetaLocations {
			if location.RegionInfo.GetReplicaId() == 0 {
				return location.ServerName, err
			}
		}
		return nil, err
	})
}

// findMaster asks which master is active, and returns its address.
func (c *Client) findMaster(ctx context.Context) (string, error) {
	return c.discover(ctx, "the master", func(ctx context.Context, address string) (*pb.ServerName, error) {
		if len(c.config.ZooKeeper) > 0 {
			var node pb.Master
			err := readZNode(ctx, address, path.Join(c.config.ZNode, "master"), &node)
			return node.Master, err
		}
		var response pb.GetActiveMasterResponse
		err := c.askRegistry(ctx, address, "GetActiveMaster", &pb.GetActiveMasterRequest{}, &response)
		return response.ServerName, err
	})
}

// discover asks each configured address in turn until one names a server.
func (c *Client) discover(ctx context.Context, what string, ask func(context.Context, string) (*pb.ServerName, error)) (string, error) {
	kind, addresses := "ZooKeeper", c.config.ZooKeeper
	if len(addresses) == 0 {
		kind, addresses = "the registry", c.config.Registry
	}
	var failures []error
	for _, address := range addresses {
		attempt, cancel := context.WithTimeout(ctx, min(dialTimeout, c.config.Timeout))
		server, err := ask(attempt, address)
		silent := attempt.Err() != nil
		cancel()
		switch {
		case err == nil && server != nil:
			return server.Schema().Address(), nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case errors.Is(err, ErrClosed):
			return "", err
		case silent:
			err = errors.New("it did not answer in time")
		case err == nil:
			err = errors.New("it names no server")
		}
		failures = append(failures, fmt.Errorf("%s at %s: %w", kind, address, err))
	}
	return "", exception.IO.New("cannot find %s: %w", what, errors.Join(failures...))
}

func (c *Client) askRegistry(ctx context.Context, address, method string, request, response proto.Message) error {
	_, err := c.call(ctx, endpoint{address, rpcclient.RegistryService}, method, request, response, nil)
	return err
}

// readZNode reads one message in a session of its own.
func readZNode(ctx context.Context, address, name string, m proto.Message) error {
	// Left to dial, the library would keep trying and hide the cause.
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	hangUp := func() { _ = socket.Close() } // nothing is lost with a session that only reads
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	session, _, err := zk.Connect([]string{socket.RemoteAddr().String()}, dialTimeout,
		zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return socket, nil }))
	if err != nil {
		return err
	}
	defer session.Close()
	data, _, err := session.Get(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// The writer may put 0xFF, a length and its own name before the message.
	if len(data) >= 5 && data[0] == 0xFF {
		data = data[min(len(data), 5+int(binary.BigEndian.Uint32(data[1:]))):]
	}
	if err := pb.ParseMagic(data, m); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
