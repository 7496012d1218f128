//go:build outside

package test

import (
	"encoding/binary"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/ensemble"
	"github.com/minkedb/minke/internal/hbasetest"
)

func openSession(t *testing.T, address, parent string, timeout time.Duration) *ensemble.Session {
	s, err := ensemble.Connect(t.Context(), ensemble.Options{Quorum: []string{address}, Parent: parent, Timeout: timeout, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// A process that is alive, and whose address another takes, loses its lease before its node.
func testReplacement(t *testing.T, zooKeeper *hbasetest.Server) {
	const parent = "/deep/below/replacement"
	open := func() *ensemble.Session { return openSession(t, zooKeeper.ZooKeeper(), parent, 4*time.Second) }
	first, second := cluster.ServerName{Host: "h", Port: 1, StartCode: 1}, cluster.ServerName{Host: "h", Port: 1, StartCode: 2}
	old, err := open().JoinAsMaster(first, "one socket")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return old.Elected() == nil }, clusterPatience, time.Millisecond)
	require.False(t, old.Holds(time.Now().Add(4*time.Second*2/3)))

	start := time.Now()
	newer, err := open().JoinAsMaster(second, "another socket")
	require.NoError(t, err)
	require.Greater(t, time.Since(start), 4*time.Second*2/3, "the old one may be frozen, and so not hear of it")
	<-old.Done()
	require.ErrorContains(t, old.Err(), "h,1,2 has registered at this process's address")
	require.False(t, old.Holds(time.Now()))
	require.Error(t, old.Elected())
	require.Error(t, old.Publish("id"))
	require.Eventually(t, func() bool { return newer.Elected() == nil }, clusterPatience, time.Millisecond)

	require.Equal(t, 2*time.Minute, openSession(t, zooKeeper.ZooKeeper(), parent, time.Hour).Timeout(), "what is granted counts")
}

// zooKeeperLink forwards to an address. A connection lasts until its replies end.
func zooKeeperLink(t *testing.T, to string, requests, replies func(number uint64, to, from net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for number := uint64(0); ; number++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = near.Close() }()
				far, err := net.Dial("tcp", to)
				if err != nil {
					return
				}
				defer func() { _ = far.Close() }()
				go requests(number, far, near)
				replies(number, near, far)
			}()
		}
	}()
	return listener.Addr().String()
}

func passAll(_ uint64, to, from net.Conn) { _, _ = io.Copy(to, from) }

// lossyLink breaks a connection in the place of one reply in four.
func lossyLink(t *testing.T, address string, losses *atomic.Int64) string {
	return zooKeeperLink(t, address, passAll, func(seed uint64, to, from net.Conn) {
		buffer, random := make([]byte, 4096), rand.New(rand.NewPCG(seed, 0))
		for {
			n, err := from.Read(buffer)
			if err != nil || random.IntN(4) == 0 {
				losses.Add(1)
				return
			}
			_, _ = to.Write(buffer[:n])
		}
	})
}

// The link stands for any mishap in the renewal of watches, by dropping that request.
func testChangeDuringOutage(t *testing.T, zooKeeper *hbasetest.Server) {
	const parent, setWatches = "/outage", 101
	first, restored := make(chan net.Conn, 1), make(chan struct{})
	link := zooKeeperLink(t, zooKeeper.ZooKeeper(), func(number uint64, to, from net.Conn) {
		if number == 0 {
			first <- to
		} else {
			<-restored
		}
		for size := uint32(0); binary.Read(from, binary.BigEndian, &size) == nil; {
			frame := make([]byte, size)
			if _, err := io.ReadFull(from, frame); err == nil && (size < 8 || binary.BigEndian.Uint32(frame[4:]) != setWatches) {
				_, _ = to.Write(append(binary.BigEndian.AppendUint32(nil, size), frame...))
			}
		}
	}, passAll)
	watcher, name := openSession(t, link, parent, clusterPatience), cluster.ServerName{Host: "h", Port: 1, StartCode: 1}
	require.NoError(t, (<-first).Close())
	_, err := openSession(t, zooKeeper.ZooKeeper(), parent, clusterPatience).JoinAsMaster(name, "socket")
	close(restored)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		view, _ := watcher.View()
		return slices.Contains(view.Masters, name)
	}, clusterPatience, time.Millisecond)
}

func testLostReplies(t *testing.T, zooKeeper *hbasetest.Server) {
	const parent = "/lossy"
	var losses atomic.Int64
	link, direct := lossyLink(t, zooKeeper.ZooKeeper(), &losses), openSession(t, zooKeeper.ZooKeeper(), parent, clusterPatience)
	for i := range 3 {
		name := cluster.ServerName{Host: "h", Port: 1, StartCode: int64(i)}
		// Each takes the socket of the one before, whose session goes on.
		m, err := openSession(t, link, parent, clusterPatience).JoinAsMaster(name, "socket")
		require.NoError(t, err)
		require.Eventually(t, func() bool { return m.Elected() == nil }, clusterPatience, time.Millisecond)
		require.NoError(t, m.Publish("id"))
		require.ErrorContains(t, m.Publish("other"), "another cluster")
		require.Eventually(t, func() bool {
			view, _ := direct.View()
			return view.Active == name && view.Meta == name && len(view.Masters) == 1 && view.Masters[0] == name
		}, clusterPatience, time.Millisecond)
	}
	require.Positive(t, losses.Load())
}
