package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

// Move takes a region, given by its encoded name, to a server, or with an empty server to
// one that the master picks. A server is named as host, host:port or host,port,startcode.
func (c *Client) Move(ctx context.Context, region, server string) error {
	request := &pb.MoveRegionRequest{Region: encodedRegion(region)}
	if server != "" {
		names, err := c.findServers(ctx, server)
		if err != nil {
			return err
		}
		request.DestServerName = names[0]
	}
	return c.awaitMaster(ctx, "MoveRegion", request, &pb.MoveRegionResponse{})
}

// Unassign closes a region, given by its encoded name. Nobody serves it until Assign.
func (c *Client) Unassign(ctx context.Context, region string) error {
	return c.awaitMaster(ctx, "UnassignRegion", &pb.UnassignRegionRequest{Region: encodedRegion(region)}, &pb.UnassignRegionResponse{})
}

// Assign serves a region again that Unassign has closed.
func (c *Client) Assign(ctx context.Context, region string) error {
	return c.awaitMaster(ctx, "AssignRegion", &pb.AssignRegionRequest{Region: encodedRegion(region)}, &pb.AssignRegionResponse{})
}

func encodedRegion(name string) *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_ENCODED_REGION_NAME.Enum(), Value: []byte(name)}
}

// ErrNotBalanced is returned when the master declines to run its balancer.
var ErrNotBalanced = errors.New("the balancer did not run")

// Balance runs the balancer once, and returns how many moves it planned and how many it made.
func (c *Client) Balance(ctx context.Context) (planned, moved int, err error) {
	return c.balance(ctx, false)
}

// PreviewBalance returns how many moves Balance would plan.
func (c *Client) PreviewBalance(ctx context.Context) (planned int, err error) {
	planned, _, err = c.balance(ctx, true)
	return planned, err
}

func (c *Client) balance(ctx context.Context, dryRun bool) (planned, moved int, err error) {
	var response pb.BalanceResponse
	if err := c.awaitMaster(ctx, "Balance", &pb.BalanceRequest{DryRun: &dryRun}, &response); err != nil || response.GetBalancerRan() {
		return int(response.GetMovesCalculated()), int(response.GetMovesExecuted()), err
	}
	status, err := c.clusterStatus(ctx, pb.Option_BALANCER_ON)
	switch {
	case err != nil:
		return 0, 0, err
	case !status.GetBalancerOn() && !dryRun:
		return 0, 0, fmt.Errorf("%w: it is switched off", ErrNotBalanced)
	}
	return 0, 0, fmt.Errorf("%w: regions are in transition, or a server is being recovered", ErrNotBalanced)
}

// SwitchBalancer switches the balancer on or off, and returns the former position once no run is under way.
func (c *Client) SwitchBalancer(ctx context.Context, on bool) (wasOn bool, err error) {
	var response pb.SetBalancerRunningResponse
	err = c.awaitMaster(ctx, "SetBalancerRunning", &pb.SetBalancerRunningRequest{On: &on, Synchronous: new(true)}, &response)
	return response.GetPrevBalanceValue(), err
}

// Drain moves all regions off servers, named as for Move, and returns their addresses once
// they are empty. They are given no more until Undrain.
func (c *Client) Drain(ctx context.Context, servers ...string) (addresses []string, err error) {
	names, err := c.findServers(ctx, servers...)
	if err != nil {
		return nil, err
	}
	request := &pb.DecommissionRegionServersRequest{ServerName: names, Offload: new(true)}
	if err := c.awaitMaster(ctx, "DecommissionRegionServers", request, &pb.DecommissionRegionServersResponse{}); err != nil {
		return nil, err
	}
	addresses = serverAddresses(names)
	return addresses, inParallel(ctx, addresses, c.awaitEmpty)
}

// awaitEmpty asks the server itself, since HBase's master does not say whether its moves succeeded.
func (c *Client) awaitEmpty(ctx context.Context, address string) error {
	for least, since := 0, time.Now(); ; {
		var response pb.GetRegionLoadResponse
		if err := c.callServer(ctx, address, "GetRegionLoad", &pb.GetRegionLoadRequest{}, &response); err != nil {
			return err
		}
		switch left := len(response.RegionLoads); {
		case left == 0:
			return nil
		case least == 0 || left < least:
			least, since = left, time.Now()
		case time.Since(since) > c.config.Timeout:
			return fmt.Errorf("%s still has %d regions, and none has left it for %s", address, left, c.config.Timeout)
		}
		if err := concur.Sleep(ctx, lookAgain); err != nil {
			return err
		}
	}
}

// Undrain lets servers be given regions again, and returns their addresses. It moves none back.
func (c *Client) Undrain(ctx context.Context, servers ...string) (addresses []string, err error) {
	names, err := c.findServers(ctx, servers...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		request := &pb.RecommissionRegionServerRequest{ServerName: name}
		if err := c.callMaster(ctx, "RecommissionRegionServer", request, &pb.RecommissionRegionServerResponse{}); err != nil {
			return nil, err
		}
	}
	return serverAddresses(names), nil
}

// findServers returns the live server that each name means, without repeats.
func (c *Client) findServers(ctx context.Context, names ...string) (found []*pb.ServerName, err error) {
	status, err := c.clusterStatus(ctx, pb.Option_SERVERS_NAME)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		server, err := pickServer(status.GetServersName(), name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(found, server) {
			found = append(found, server)
		}
	}
	return found, nil
}

func pickServer(live []*pb.ServerName, name string) (*pb.ServerName, error) {
	plain := func(text string) string { return strings.Replace(strings.ToLower(text), "localhost", "127.0.0.1", 1) }
	matching := slices.DeleteFunc(slices.Clone(live), func(s *pb.ServerName) bool {
		spellings := []string{s.GetHostName(), serverAddress(s), s.Schema().String()}
		return !slices.ContainsFunc(spellings, func(spelling string) bool { return plain(spelling) == plain(name) })
	})
	switch len(matching) {
	case 0:
		return nil, fmt.Errorf("%q is not a live region server; there are %s", name, someOf(live))
	case 1:
		return matching[0], nil
	}
	return nil, fmt.Errorf("%q could be any of %s", name, someOf(matching))
}

func someOf(servers []*pb.ServerName) string {
	const shown = 5
	addresses := serverAddresses(servers)
	switch {
	case len(addresses) == 0:
		return "none"
	case len(addresses) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(addresses[:shown], ", "), len(addresses)-shown)
	}
	return strings.Join(addresses, ", ")
}

// awaitMaster is callMaster for a call that moves regions, and so may outlast Config.Timeout.
func (c *Client) awaitMaster(ctx context.Context, method string, request, response proto.Message) error {
	return c.retry(ctx, func() error { return c.tryMaster(ctx, rpcclient.MasterService, method, request, response, c.await) })
}
