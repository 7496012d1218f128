package socket

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func pair(t *testing.T) (near, far net.Conn) {
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	near, err = net.Dial("tcp", plain.Addr().String())
	require.NoError(t, err)
	far, err = Listener(plain).Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _, _ = plain.Close(), near.Close(), far.Close() })
	return Quick(near), far
}

func TestBytesArriveWholeThroughAFullSocket(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 16<<20)
	source := rand.NewChaCha8([32]byte{})
	_, _ = source.Read(sent)
	go func() {
		random := rand.New(source)
		for rest := sent; len(rest) > 0; {
			take := func() (piece []byte) {
				n := min(len(rest), max(random.IntN(1<<random.IntN(20))-8, 0))
				piece, rest = rest[:n], rest[n:]
				return piece
			}
			_, err := near.Write(take())
			pieces := make(net.Buffers, random.IntN(8))
			for i := range pieces {
				pieces[i] = take()
			}
			if !assert.NoError(t, errors.Join(err, WritePieces(near, &pieces))) {
				break
			}
		}
		assert.NoError(t, near.Close())
	}()
	time.Sleep(50 * time.Millisecond)
	got, err := io.ReadAll(far)
	require.NoError(t, err)
	require.True(t, string(sent) == string(got))
}

func TestMorePiecesThanOneCallTakes(t *testing.T) {
	near, far := pair(t)
	pieces := make(net.Buffers, 5000)
	for i := 500; i < len(pieces); i++ {
		pieces[i] = []byte{byte(i)}
	}
	sent := slices.Concat(pieces...)
	require.NoError(t, errors.Join(WritePieces(near, &pieces), near.Close()))
	got, err := io.ReadAll(far)
	require.NoError(t, err)
	require.Equal(t, sent, got)
}

func TestErrorsAreThoseOfTheConnection(t *testing.T) {
	near, far := pair(t)
	buffer := make([]byte, 8)
	require.NoError(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
	_, err := near.Read(buffer)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	require.NoError(t, near.(interface{ SetLinger(int) error }).SetLinger(0))
	require.NoError(t, near.Close())
	_, err = near.Write(buffer)
	require.ErrorIs(t, err, net.ErrClosed)
	require.ErrorIs(t, WritePieces(near, &net.Buffers{buffer}), net.ErrClosed)
	_, err = far.Read(buffer)
	require.ErrorIs(t, err, syscall.ECONNRESET)
}
