package wal

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/storage"
)

func collect(records *[]string) func(uint64, []byte) error {
	return func(_ uint64, record []byte) error {
		*records = append(*records, string(record))
		return nil
	}
}

func TestReaderFollowsWritesRollsTrimsAndFaults(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		mem := vfs.NewMem()
		failNext := false
		l := create(t, onEach(mem, errorfs.OpFileSyncData, func() error {
			if failNext {
				failNext = false
				return errorfs.ErrInjected
			}
			return nil
		}), Options{FileSize: 2000})
		reader := NewReader(mem, dir)
		var want, got []string
		var read uint64
		for range 100 {
			switch random.IntN(8) {
			case 0:
				require.NoError(t, reader.ReadOn(collect(&got)))
				require.Equal(t, want, got, "seed %d", seed)
				read = uint64(len(got))
			case 1:
				require.NoError(t, l.Trim(read))
			case 2:
				failNext = true
				fallthrough
			default:
				want = append(want, strings.Repeat("r", random.IntN(600)))
				write(t, l, Sync, want[len(want)-1])
			}
		}
		require.NoError(t, l.Close())
		require.NoError(t, mem.Rename(dir, "/moved"))
		require.ErrorIs(t, reader.ReadOn(collect(&got)), fs.ErrNotExist)
		reader.MoveTo("/moved")
		require.NoError(t, reader.Finish(collect(&got)))
		require.Equal(t, want, got, "seed %d", seed)
	}
}

func TestReaderStaysWithAFileWhoseSuccessorFailed(t *testing.T) {
	mem := vfs.NewMem()
	syncs := 0
	l := create(t, onEach(mem, errorfs.OpFileSyncData, func() error {
		if syncs++; syncs == 3 { // after the first header and the roll's batch, the second header
			return errorfs.ErrInjected
		}
		return nil
	}), Options{})
	require.ErrorIs(t, l.Roll(), errorfs.ErrInjected)
	var got []string
	reader := NewReader(mem, dir)
	require.NoError(t, reader.ReadOn(collect(&got)))
	write(t, l, Sync, "old file")
	require.NoError(t, l.Roll())
	write(t, l, Sync, "new file")
	require.NoError(t, reader.ReadOn(collect(&got)))
	require.Equal(t, []string{"old file", "new file"}, got)
}

func TestReaderAtEveryLengthOfAFile(t *testing.T) {
	file := sample(t, leaveOpen)[0][:sampleSize]
	disk := folderOf(t)
	put := func(data []byte) { require.NoError(t, storage.WriteFile(disk, dir+"/"+fileName(1), data)) }
	var got []string
	reader := NewReader(disk, dir)
	for size := range sampleSize + 1 {
		put(file[:size])
		require.NoError(t, reader.ReadOn(collect(&got)))
		require.Len(t, got, max(size-fileHeaderSize, 0)/sampleBatchSize)
	}
	// The fence may cut off what was not acknowledged.
	put(file[:sampleSize-3])
	require.NoError(t, reader.Finish(collect(&got)))
	require.Equal(t, sampleRecords, got)
}

func TestOnlyFinishReportsDamage(t *testing.T) {
	files := sample(t, (*Log).Roll)
	files[0][fileHeaderSize+2*sampleBatchSize-1]++
	var got []string
	reader := NewReader(folderOf(t, files...), dir)
	require.NoError(t, reader.ReadOn(collect(&got)))
	require.ErrorIs(t, reader.Finish(collect(&got)), ErrDamaged)
	require.Equal(t, sampleRecords[:1], got)
}

func TestReaderRepeatsARefusedRecord(t *testing.T) {
	reader := NewReader(folderOf(t, sample(t, leaveOpen)...), dir)
	refusal := errors.Join(assert.AnError, fs.ErrNotExist)
	require.ErrorIs(t, reader.ReadOn(func(uint64, []byte) error { return refusal }), assert.AnError)
	var got []string
	require.NoError(t, reader.Finish(collect(&got)))
	require.Equal(t, sampleRecords, got)
}
