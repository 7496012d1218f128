package rpc

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
)

const snappy = "org.apache.hadoop.io.compress.SnappyCodec"

func someCell(valueSize int) []byte {
	return cell.Append(nil, []byte("r"), []byte("f"), []byte("q"), 1, cell.Put, bytes.Repeat([]byte("v"), valueSize))
}

// Calls of all sizes and kinds share a connection, cut anywhere, and each gets its own reply once.
func TestPipelining(t *testing.T) {
	s := startServer(t)
	s.open()
	for _, piece := range []int{7, 5000, 1 << 30} {
		p, want := s.connect(), map[uint32]string{}
		var stream []byte
		for id := range uint32(min(piece*10, 400)) {
			want[id] = fmt.Sprint(id, strings.Repeat(".", []int{20, 20, 300, initialRead, largeFrame + 1}[id%5]%(piece*20)))
			stream = append(stream, request(id, []string{"Echo", "Held", "Detached"}[id%3], want[id])...)
		}
		var sending sync.WaitGroup
		sending.Go(func() {
			for part := range slices.Chunk(stream, piece) {
				_, err := p.Write(part)
				assert.NoError(t, err)
			}
		})
		for len(want) > 0 {
			r := p.reply()
			require.True(t, r.message == want[r.id] && r.failure == nil, "call %d", r.id)
			delete(want, r.id)
		}
		sending.Wait()
		p.requireServed()
	}
}

func TestCellBlocks(t *testing.T) {
	s := startServer(t)
	for _, codec := range []cellblock.Codec{cellblock.KeyValue, cellblock.Cell} {
		for _, class := range []string{"", snappy} {
			compressor, err := cellblock.ParseCompressor(class)
			require.NoError(t, err)
			encode := func(size int) []byte {
				block := codec.Append(nil, slices.Concat(someCell(size), someCell(1)))
				if compressor != nil {
					return compressor.Compress(nil, block)
				}
				return block
			}
			p := s.dial([]byte(preamble), connectionHeader(func(h *pb.ConnectionHeader) {
				h.CellBlockCodecClass, h.CellBlockCompressorClass = new(codec.Class()), &class
			}))
			for _, size := range []int{10, 3 * gatherSize, 0} {
				p.send(request(1, "Echo", "", encode(size)...))
				require.True(t, bytes.Equal(encode(size), p.reply().block))
			}
			p.send(request(2, "Echo", "", encode(10)[:20]...))
			p.requireFailure(2, exception.DoNotRetry, "cannot read the cell block")
			if compressor != nil {
				p.send(request(3, "Echo", "", encode(testMaxRequest)...))
				p.requireFailure(3, exception.DoNotRetry, "cannot read the cell block")
			}
		}
	}
}

func TestSlowCallHoldsUpNoOther(t *testing.T) {
	for _, method := range []string{"Detached", "Stuck", "Held"} {
		s := startServer(t)
		p := s.connect()
		p.send(request(1, "Echo", "ahead"), request(2, method, "slow"), request(3, "Echo", "behind"))
		p.requireReply(1, "ahead")
		p.requireReply(3, "behind")
		p.requireServed()
		s.open()
		p.requireReply(2, "slow")
		p.requireServed()
	}
}

func TestSlowCallsOfAConnectionAreBounded(t *testing.T) {
	const calls = 3 * maxDetached
	s := startServer(t)
	p := s.connect()
	p.send(bytes.Repeat(request(1, "Detached", ""), calls))
	s.awaitEntered(maxDetached + 1)
	s.connect().requireServed()
	time.Sleep(10 * watchPeriod)
	require.EqualValues(t, maxDetached+1, s.entered.Load())
	s.open()
	for range calls {
		p.requireReply(1, "")
	}
}

func TestHeldRepliesWaitForTheBarrier(t *testing.T) {
	for message, check := range map[string]func(peer){
		strings.Repeat(".", gatherSize): func(p peer) { require.Len(t, p.reply().message, gatherSize) },
		"fail":                          func(p peer) { p.requireFailure(1, exception.IO, "pending write") },
		"thirteen long":                 func(p peer) { p.requireFailure(1, exception.RegionServerStopped, "the log has failed") },
	} {
		s := startServer(t)
		p := s.connect()
		p.send(request(1, "Held", message))
		p.requireServed()
		p.requireServed()
		s.open()
		check(p)
	}
}

func TestBadCallFailsAlone(t *testing.T) {
	p := startServer(t).connect()
	header := protowire.AppendBytes(nil, encode(&pb.RequestHeader{
		CallId: new(uint32(1)), MethodName: new("Echo"), RequestParam: new(true), CellBlockMeta: &pb.CellBlockMeta{Length: new(uint32(1 << 31))},
	}))
	for text, frame := range map[string][]byte{
		"does not implement Test.echo":    request(1, "echo", "", someCell(1)...),
		"internal error in Panic: oops":   request(1, "Panic", ""),
		"message is longer than":          sized(header, []byte{9, 0}),
		"a cell block of 2147483648 byte": sized(header, []byte{0}),
	} {
		p.send(frame)
		p.requireFailure(1, exception.DoNotRetry, text)
		p.requireServed()
	}
}

func TestBadFrameEndsItsConnectionAlone(t *testing.T) {
	s := startServer(t)
	s.open()
	bystander := s.connect()
	for _, c := range []struct {
		frame []byte
		id    uint32
		class exception.Class
	}{
		{sized(), noCall, exception.FatalConnection},
		{sized([]byte{2, 0xFF, 0xFF}), noCall, exception.FatalConnection},
		{request(5, "Echo", strings.Repeat(".", testMaxRequest)), 5, exception.RequestTooBig},
		{append([]byte{0xFF}, request(5, "Echo", "")[1:]...), 5, exception.RequestTooBig},
		{bytes.Repeat([]byte{0xFF}, initialRead), noCall, exception.RequestTooBig},
	} {
		// The write ahead of it has happened, so its client must hear of that.
		p := s.connect()
		p.send(request(1, "Held", "written"), c.frame)
		p.requireReply(1, "written")
		p.requireFailure(c.id, c.class, "")
		p.requireEnd()
		bystander.requireServed()
	}
}

func TestClaimedSizeTakesNoMemory(t *testing.T) {
	const clients = 20
	s := startServer(t)
	frame := request(1, "Echo", strings.Repeat(".", testMaxRequest-100))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range clients {
		p := s.connect()
		p.send(frame[:100])
		require.NoError(t, p.Conn.(*net.TCPConn).CloseWrite())
		p.requireEnd()
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(clients*testMaxRequest/4))
}

func TestClientThatNeverReadsIsNotServed(t *testing.T) {
	const calls = maxDetached
	s := startServer(t)
	p := s.connect()
	require.NoError(t, p.Conn.(*net.TCPConn).SetReadBuffer(256<<10))
	p.send(bytes.Repeat(request(1, "Large", ""), calls))
	s.awaitEntered(1)
	time.Sleep(50 * watchPeriod)
	s.connect().requireServed()
	require.Less(t, s.entered.Load(), int64(calls/4), "their replies would all be in memory")

	_, err := io.CopyN(io.Discard, p, calls*maxUnsent)
	require.NoError(t, err)
	require.EqualValues(t, calls, s.entered.Load())
}

func TestCallLearnsThatItsClientHasGone(t *testing.T) {
	s := startServer(t)
	p := s.connect()
	p.send(request(1, "UntilAbandoned", ""))
	s.awaitEntered(1)
	require.NoError(t, p.Close())
	select {
	case <-s.gate:
	case <-time.After(patience):
		t.Fatal("the call is still running")
	}
}

func TestCloseFinishesRunningCalls(t *testing.T) {
	s := startServer(t)
	halfway, idle, busy := s.dial([]byte("HB")), s.connect(), s.connect()
	idle.requireServed()
	busy.send(request(1, "Stuck", "finished"))
	s.awaitEntered(1)
	closed := make(chan struct{})
	go func() {
		s.Close()
		close(closed)
	}()
	idle.requireEnd()
	_, err := halfway.Read(make([]byte, 1))
	require.Error(t, err)
	select {
	case <-closed:
		t.Fatal("Close did not wait for a running call")
	default:
	}
	s.open()
	busy.requireReply(1, "finished")
	busy.requireEnd()
	<-closed
}

func TestCloseDoesNotWaitForAClientThatNeverReads(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it waits out closeGrace")
	}
	s := startServer(t)
	s.connect().send(bytes.Repeat(request(1, "Large", ""), 100))
	s.awaitEntered(1)
	var closed atomic.Bool
	go func() {
		s.Close()
		closed.Store(true)
	}()
	require.Eventually(t, closed.Load, patience, time.Millisecond, "the grace is for all its replies together")
}

// A script is a socket whose client has sent all that it will.
type script struct {
	net.Conn
	in io.Reader

	mu  sync.Mutex
	out []byte
}

func (s *script) Read(b []byte) (int, error) { return s.in.Read(b) }

func (s *script) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out = append(s.out, b...)
	return len(b), nil
}

// Whatever a client sends, the server answers in whole frames and lets go of the connection.
func FuzzConnection(f *testing.F) {
	calls := slices.Concat(request(0, "Echo", "hi", someCell(3)...), request(1, "Held", "fail"), request(2, "Detached", ""), request(3, "Who", "\n\x00\x12\x00"))
	f.Add(slices.Concat([]byte(preamble), connectionHeader(nil)), calls)
	f.Add(slices.Concat([]byte("SecuriHBas\x00\x51"), sized(), connectionHeader(func(h *pb.ConnectionHeader) {
		h.CellBlockCodecClass, h.CellBlockCompressorClass = new(cellblock.Cell.Class()), new(snappy)
	})), calls)
	f.Add([]byte("Regist"), []byte{})
	s := startServer(f)
	s.open()
	for _, method := range []string{"Panic", "Large", "UntilAbandoned"} {
		delete(s.service("Test").Load().Methods, method)
	}
	f.Fuzz(func(t *testing.T, handshake, frames []byte) {
		unused, _ := net.Pipe()
		socket := &script{Conn: unused, in: io.MultiReader(bytes.NewReader(handshake), bytes.NewReader(frames))}
		s.running.Add(1)
		newConn(s.Server, socket).start()
		s.running.Wait()
		out := bytes.NewBuffer(socket.out)
		for out.Len() > 0 {
			if bytes.HasPrefix(out.Bytes(), []byte(useSimpleAuth)) {
				out.Next(len(useSimpleAuth))
				continue
			}
			require.NotRegexp(t, "^[^ ]* internal error", peer{t, &script{in: out}}.reply().failure.GetStackTrace())
		}
	})
}
