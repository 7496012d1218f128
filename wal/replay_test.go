package wal

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/storage"
)

// Each batch of the sample has one record of this size, after its number and its length.
const (
	sampleRecordSize = 5
	sampleBatchSize  = batchHeaderSize + 2 + sampleRecordSize
	sampleSize       = fileHeaderSize + 3*sampleBatchSize
)

var sampleRecords = []string{"alpha", "bravo", "delta"}

// sample returns the files of a log of three batches, after finish, without most of their zeros.
func sample(t testing.TB, finish func(*Log) error) (files [][]byte) {
	fs := vfs.NewMem()
	l := create(t, fs, Options{})
	for _, record := range sampleRecords {
		write(t, l, Sync, record)
	}
	require.NoError(t, finish(l))
	numbers, err := list(fs, dir)
	require.NoError(t, err)
	for _, number := range numbers {
		data, err := storage.ReadFile(fs, dir+"/"+fileName(number))
		require.NoError(t, err)
		files = append(files, data[:2*sampleSize])
	}
	return files
}

func leaveOpen(*Log) error { return nil }

// folderOf numbers the files from 1, and leaves out those that are nil.
func folderOf(t testing.TB, files ...[]byte) vfs.FS {
	fs := vfs.NewMem()
	require.NoError(t, fs.MkdirAll(dir, 0o700))
	for i, data := range files {
		if data != nil {
			require.NoError(t, storage.WriteFile(fs, dir+"/"+fileName(uint64(i+1)), data))
		}
	}
	return fs
}

func TestTornTailIsPassedOver(t *testing.T) {
	file := sample(t, leaveOpen)[0]
	for size := range sampleSize + 1 {
		want := append([]string(nil), sampleRecords[:max(size-fileHeaderSize, 0)/sampleBatchSize]...)
		requireRecords(t, folderOf(t, file[:size]), want...)
		if size >= fileHeaderSize {
			requireRecords(t, folderOf(t, slices.Concat(file[:size], make([]byte, 100))), want...)
		}
	}
}

// A batch is known to have been durable once a later batch, or the next file, says so.
func TestDamageIsToldFromATornTail(t *testing.T) {
	for name, finish := range map[string]func(*Log) error{"open": leaveOpen, "closed": (*Log).Close, "rolled": (*Log).Roll} {
		files := sample(t, finish)
		for at := range sampleSize {
			files[0][at] ^= 0x10
			records, err := read(folderOf(t, files...))
			files[0][at] ^= 0x10
			offset := 0
			if at >= fileHeaderSize {
				offset = at - (at-fileHeaderSize)%sampleBatchSize
			}
			if name == "open" && offset == sampleSize-sampleBatchSize {
				require.NoError(t, err)
				require.Equal(t, sampleRecords[:2], records)
				continue
			}
			require.ErrorIs(t, err, ErrDamaged, "%s, byte %d", name, at)
			require.ErrorContains(t, err, fmt.Sprintf("%s/00000001.log: damaged at offset %d:", dir, offset))
		}
	}
}

func TestShortenedOrMissingFileIsDamage(t *testing.T) {
	files := sample(t, func(l *Log) error { return errors.Join(l.Roll(), l.Roll()) })
	for size := range sampleSize {
		_, err := read(folderOf(t, files[0][:size], files[1]))
		require.ErrorIs(t, err, ErrDamaged, "size %d", size)
	}
	_, err := read(folderOf(t, files[0], nil, files[2]))
	require.ErrorIs(t, err, ErrDamaged)
	require.ErrorContains(t, err, "00000002.log: damaged: the file is missing")
}

// A record that holds another log cannot make a torn tail look like damage.
func TestStoredLogIsNotTakenForBatches(t *testing.T) {
	fs := vfs.NewMem()
	write(t, create(t, fs, Options{}), Sync, string(sample(t, (*Log).Close)[0]))
	file, err := storage.ReadFile(fs, dir+"/"+fileName(1))
	require.NoError(t, err)
	file[fileHeaderSize] ^= 1
	requireRecords(t, folderOf(t, file))
}

func TestNewerVersionIsRefused(t *testing.T) {
	_, err := read(folderOf(t, fileHeader{version: version + 1}.encode()))
	require.ErrorContains(t, err, "format version 2")
	require.NotErrorIs(t, err, ErrDamaged)
}

func TestVisitorStopsReplay(t *testing.T) {
	stop, visits := errors.New("stop"), 0
	require.ErrorIs(t, Replay(folderOf(t, sample(t, leaveOpen)...), dir, func(uint64, []byte) error {
		visits++
		return stop
	}), stop)
	require.Equal(t, 1, visits)
}

// The fuzzer cannot guess checksums, so it also gives the inside of a batch that has good ones.
func FuzzReplay(f *testing.F) {
	files := sample(f, (*Log).Roll)
	f.Add(files[0], files[1], appendRecord(nil, 9, [][]byte{[]byte("record")}))
	f.Add(files[0][:50], []byte{}, []byte{1, 0x80})
	f.Fuzz(func(t *testing.T, first, second, batch []byte) {
		var header [batchHeaderSize]byte
		batchHeader{int64(len(batch)), fileHeaderSize, crc32.Checksum(batch, castagnoli)}.encode(&header, 0)
		for _, files := range [][][]byte{{first, second}, {slices.Concat(fileHeader{version: version}.encode(), header[:], batch, second)}} {
			var last uint64
			err := Replay(folderOf(t, files...), dir, func(seq uint64, _ []byte) error {
				require.Greater(t, seq, last)
				last = seq
				return nil
			})
			if err != nil && !errors.Is(err, ErrDamaged) {
				require.ErrorContains(t, err, "format version")
			}
		}
	})
}
