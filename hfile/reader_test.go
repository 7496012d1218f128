package hfile

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/pb"
)

// smallFile has every kind of block.
func smallFile(t testing.TB) (model, []byte) {
	var m model
	for i := range 18 {
		c := at(string(rune('a'+i)), 1, cell.Put)
		m = append(m, stored{cell.AppendParts(nil, c.Key(), []byte("v"), cell.AppendTag(nil, 70, nil)[:i%2*3]), uint64(i * 20)})
	}
	return m, m.write(t, WriterOptions{BlockSize: 1, Bloom: true, Tags: true}, 1)
}

func isRefusal(err error) bool {
	return errors.Is(err, ErrChecksum) || errors.Is(err, ErrCorrupt) || errors.Is(err, ErrUnsupported)
}

func TestDamageIsNeverAWrongAnswer(t *testing.T) {
	m, data := smallFile(t)
	intact, _ := mustOpen(t, data, nil)
	trailerAt, place := len(data)-trailerSize, regexp.MustCompile(`^hfile the-file: .* at offset \d+: `)
	for i := range data {
		if i > trailerAt+200 && i < len(data)-versionSize {
			continue // padding
		}
		for _, flip := range []byte{2, 0x81} {
			data[i] ^= flip
			r, err := openBytes(data, nil)
			if err == nil {
				require.Equal(t, intact.Info(), r.Info(), "byte %d", i)
				err = m.checkAll(r, ReadOptions{})
				require.Equal(t, err == nil, intact.Verify() == nil, "byte %d", i)
			}
			data[i] ^= flip
			// Some of the trailer matters only to HBase.
			if err != nil || i < trailerAt {
				require.True(t, isRefusal(err), "byte %d: %v", i, err)
				require.Regexp(t, place, err.Error())
			}
		}
	}
}

func TestOneRowIsVerifiedToo(t *testing.T) {
	data := table(20).write(t, WriterOptions{}, indexBlockSize)
	data[20_000]++
	r, _ := mustOpen(t, data, nil)
	var it Iterator
	it.Reset(r, ReadOptions{Row: tableRow(0)})
	_, _, err := it.Seek(cell.FirstOnRow(nil, tableRow(0)))
	require.ErrorIs(t, err, ErrChecksum)
	require.ErrorContains(t, err, "hfile the-file: block at offset 0: ")
}

func TestTruncatedFile(t *testing.T) {
	m, data := smallFile(t)
	for size := 0; size < len(data); size += 13 {
		_, err := openBytes(data[:size], nil)
		require.ErrorIs(t, err, ErrCorrupt, "size %d", size)
	}
	r, file := mustOpen(t, data, nil)
	file.data = data[:100]
	require.ErrorIs(t, m.checkAll(r, ReadOptions{}), ErrCorrupt)
}

func TestMisplacedBlock(t *testing.T) {
	m := table(3)
	data := m.write(t, WriterOptions{BlockSize: 1500}, indexBlockSize)
	first, second, err := cutBlock(data)
	require.NoError(t, err)
	copy(second, first)
	r, _ := mustOpen(t, data, nil)
	require.ErrorIs(t, m.checkAll(r, ReadOptions{}), ErrCorrupt)
}

func TestTrailerFeaturesAreRefusedByName(t *testing.T) {
	_, data := smallFile(t)
	for want, change := range map[string]*pb.FileTrailerProto{
		"compression LZO":       {CompressionCodec: new(uint32(0))},
		"compression BROTLI":    {CompressionCodec: new(uint32(8))},
		"compression number 99": {CompressionCodec: new(uint32(99))},
		"encryption":            {EncryptionKey: []byte("key")},
		`comparator "Meta"`:     {ComparatorClassName: new("Meta")},
	} {
		changed := bytes.Clone(data)
		message := changed[len(data)-trailerSize+magicSize:]
		var m pb.FileTrailerProto
		require.NoError(t, parseDelimited(message, &m))
		proto.Merge(&m, change)
		_, err := appendDelimited(message[:0], &m)
		require.NoError(t, err)
		_, err = openBytes(changed, nil)
		require.ErrorIs(t, err, ErrUnsupported)
		require.ErrorContains(t, err, want+" is not supported")
	}
}

// resealed returns data with right checksums, so that damage reaches the parsers.
func resealed(data []byte) []byte {
	data = bytes.Clone(data)
	for block, rest, err := cutBlock(data); err == nil; block, rest, err = cutBlock(rest) {
		end, span := int(be.Uint32(block[atBodyEnd:])), int(be.Uint32(block[atChecksumSpan:]))
		if end >= headerSize && span > 0 && end+checksumsSize(end, span) == len(block) {
			sealBlock(block[:end], CRC32C, span)
		}
	}
	return data
}

// readAnything fails unless all that comes out of data is a refusal, or well-formed cells in order.
func readAnything(t *testing.T, data []byte, row []byte) {
	check := func(err error) bool {
		if err != nil && !isRefusal(err) {
			t.Fatal(err)
		}
		return err == nil
	}
	r, err := openBytes(resealed(data), NewCache(2000))
	if !check(err) {
		return
	}
	check(r.Verify())
	_, err = r.Midpoint(nil, row)
	check(err)
	var it Iterator
	for _, o := range []ReadOptions{{Row: row}, {}, {Cache: true}} {
		it.Reset(r, o)
		var last cell.Cell
		run, _, err := it.Seek(cell.FirstOnRow(nil, nil))
		for ; run != nil; run, err = it.Next() {
			for i := range run.Len() {
				c, rest, err := cell.Parse(run.Cell(i))
				if err != nil || len(rest) > 0 || last != nil && cell.Compare(last, c) > 0 {
					t.Fatalf("cell %q after %q: %v", run.Cell(i), last, err)
				}
				last = append(last[:0], c...)
			}
		}
		check(err)
		it.Reset(r, o)
		_, err = it.RowBefore(row)
		check(err)
	}
}

// denseFile has a block of cells that differ from each other in every way that an encoding knows.
func denseFile(t testing.TB, f Format) []byte {
	var m model
	for i, row := range []string{"a", "a", "a", "b", "k", "k", "kk"} {
		c := cell.Cell(cell.Append(nil, []byte(row), family, []byte("qq")[:i%3], int64(1000-i/2*200), []cell.Type{cell.Put, cell.Delete}[i/3%2], nil))
		m = append(m, stored{cell.AppendParts(nil, c.Key(), []byte("vv")[:i/2%3], cell.AppendTag(nil, 70, nil)[:i%2*3]), uint64(i * 30)})
	}
	return m.write(t, WriterOptions{Bloom: true, Tags: true, Format: f}, 1)
}

func TestMalformedBlocksWithRightChecksums(t *testing.T) {
	_, small := smallFile(t)
	damage := func(data []byte, end int, flips ...byte) {
		for i := range end {
			for _, flip := range flips {
				data[i] ^= flip
				readAnything(t, data, []byte("k"))
				data[i] ^= flip
			}
		}
	}
	damage(small, len(small)-trailerSize, 0x81)
	for i, f := range everyFormat() {
		data := denseFile(t, f)
		first, _, err := cutBlock(data)
		require.NoError(t, err)
		if f.Compression == NoCompression {
			damage(data, len(first), 1, 2, 8, 0x40, 0xFF)
			if f.Bloom == BloomRowCol || f.Bloom == BloomRowPrefix {
				damage(data, len(data)-trailerSize, 0x81)
			}
		} else if i%6 == 0 {
			damage(data, len(first), 1)
		}
	}
}

func FuzzReader(f *testing.F) {
	// The trailer's padding is kept out of the input, or most mutations would fall there.
	const kept = 128
	_, small := smallFile(f)
	seeds := [][]byte{small, table(2).write(f, WriterOptions{}, 1), model{}.write(f, WriterOptions{}, 1)}
	for _, format := range everyFormat() {
		seeds = append(seeds, denseFile(f, format))
	}
	for _, data := range seeds {
		f.Add(data[:len(data)-trailerSize], data[len(data)-trailerSize:][:kept], uint32(version), []byte("k"))
	}
	f.Fuzz(func(t *testing.T, blocks, trailer []byte, version uint32, row []byte) {
		padded := make([]byte, trailerSize-versionSize)
		copy(padded, trailer)
		readAnything(t, be.AppendUint32(slices.Concat(blocks, padded), version), row[:min(len(row), cell.MaxRowLen)])
	})
}
