package wal

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

func TestReadDurableStaysOneBatchBehind(t *testing.T) {
	fs := vfs.NewMem()
	log, err := Create(fs, "/log", Options{FileSize: 200})
	require.NoError(t, err)
	reader, read, refuse := NewReader(fs, "/log"), uint64(0), false
	refusal := errors.New("not now")
	visit := func(seq uint64, record []byte) error {
		if refuse = !refuse && seq%4 == 0; refuse {
			return refusal
		}
		read++
		require.Equal(t, read, seq)
		require.Equal(t, []byte{byte(seq)}, record)
		return nil
	}
	var last uint64
	for batch := range 30 {
		before := last
		for range 1 + batch%3 {
			last, err = log.Append(Fsync, []byte{byte(last + 1)})
			require.NoError(t, err)
		}
		require.NoError(t, log.Wait(last))
		if batch%5 > 1 {
			for err = reader.ReadDurable(visit); err != nil; err = reader.ReadDurable(visit) {
				require.ErrorIs(t, err, refusal)
			}
			require.Equal(t, before, read)
		}
	}
	require.NoError(t, log.Close())
	for err = reader.Finish(visit); err != nil; err = reader.Finish(visit) {
		require.ErrorIs(t, err, refusal)
	}
	require.Equal(t, last, read)
}
