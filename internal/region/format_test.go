package region

import (
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/scan"
	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/wal"
)

// incrementOnce returns the region, and the log record and the nonce file of its one write.
func incrementOnce(t testing.TB) (g *rig, record, nonceFile []byte) {
	g = newRig(t, newTable(t, "f", "g"), "", "")
	require.NoError(t, g.apply(&g.session, &Write{NonceGroup: 1, Nonce: 2, Mutations: []Mutation{
		newMutation(Increment, "r", newCell("r", "f:n", cell.Latest, cell.Put, long(5))),
	}}))
	require.NoError(t, wal.Replay(g.host.FS, "/wal", func(_ uint64, data []byte) error {
		record = slices.Clone(data)
		return nil
	}))
	g.flush()
	nonceFile, err := storage.ReadFile(g.host.FS, "/"+g.assignment.Nonces[0].File)
	require.NoError(t, err)
	return g, record, nonceFile
}

func withChecksum(data string) []byte {
	return be.AppendUint32([]byte(data), crc32.ChecksumIEEE([]byte(data)))
}

// These are the bytes that docs/formats describes, and that later releases must read.
func TestFormats(t *testing.T) {
	g, record, nonceFile := incrementOnce(t)
	id := g.assignment.Region.Hash()
	nonce := "\x18" + long(0x4FCDFCACCA5AAA33) + long(1000) + long(5)
	require.Equal(t, "\x01"+string(id[:])+"\x01\xe8\x07"+nonce+string(newCell("r", "f:n", 1000, cell.Put, long(5))), string(record))
	require.Equal(t, withChecksum("MINKENON\x00\x00\x00\x01"+"\x01"+nonce), nonceFile)
}

func TestDamagedNonceFileKeepsItsRegionClosedUntilItExpires(t *testing.T) {
	g, _, data := incrementOnce(t)
	path := "/" + g.assignment.Nonces[0].File
	for at := range data {
		data[at] ^= 1
		require.Error(t, CheckNonceFile(data))
		data[at] ^= 1
		require.Error(t, CheckNonceFile(data[:at]))
	}
	require.NoError(t, storage.WriteFile(g.host.FS, path, data[1:]))
	_, err := g.tryOpen()
	require.ErrorContains(t, err, path)
	g.now.Add(nonceLifetime)
	g.reopen()
}

// Any record is refused, or leaves a region that can be read and flushed.
func FuzzRecord(f *testing.F) {
	_, record, _ := incrementOnce(f)
	f.Add(record)
	f.Add(append(slices.Clip(record), newCell("r", "g:", 1, cell.DeleteFamily, "")...))
	table := newTable(f, "f", "g")
	f.Fuzz(func(t *testing.T, data []byte) {
		g := newRig(t, table, "", "")
		if g.region.Replay(1, data) != nil {
			require.Zero(t, g.region.MemstoreSize())
			return
		}
		g.reopen()
		_, err := g.scan(&g.session, &scan.Query{Raw: true, Times: scan.AllTime, MaxVersions: math.MaxInt32}, scan.Page{})
		require.NoError(t, err)
	})
}

// The fuzzer cannot guess checksums, so its bytes are also tried behind a good one.
func FuzzNonceFile(f *testing.F) {
	_, _, file := incrementOnce(f)
	f.Add(file)
	f.Add(file[len(nonceFileHeader) : len(file)-4])
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, withChecksum(nonceFileHeader + string(data))} {
			var known nonces
			var entries []byte
			err := readNonceFile(file, func(entry []byte) {
				known.add(entry, 0)
				wantSeq, nonce, _ := parseNonceEntry(entry)
				memo, seq, seen := known.find(be.Uint64(nonce))
				require.Equal(t, []any{nonce[nonceKeySize:], wantSeq, true}, []any{memo, seq, seen})
				entries = append(entries, entry...)
			})
			if err == nil {
				require.Equal(t, file, encodeNonceFile(entries))
			}
		}
	})
}
