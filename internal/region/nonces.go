package region

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/minkedb/minke/internal/cluster"
)

const (
	// A region remembers a nonce for nonceLifetime milliseconds, or until nonceBudget
	// bytes of later ones have come: about a million increments of one column.
	nonceLifetime = 30 * 60 * 1000
	nonceBudget   = 32 << 20
	// A server that is short of memory cuts the lifetime, but not below this.
	shortestNonceLifetime = 1000
	// Retries are likeliest just after a region has opened. For so long it keeps all that it has read.
	nonceGrace = 60 * 1000

	nonceKeySize = 8
	// The layout of a nonce file is drawn in docs/formats/nonces.md.
	nonceFileHeader = "MINKENON\x00\x00\x00\x01"
)

// nonceKey folds a client's pair into one word, differently for each nonce of a group.
func nonceKey(group, nonce uint64) uint64 {
	high, low := bits.Mul64(group^0x243F6A8885A308D3, 0x9E3779B97F4A7C15)
	return nonce ^ high ^ low
}

// An entry is a write's sequence number, then its key and memo behind their length.
func appendNonceEntry(b []byte, seq uint64, nonce []byte) []byte {
	return protowire.AppendBytes(binary.AppendUvarint(b, seq), nonce)
}

func parseNonceEntry(b []byte) (seq uint64, nonce []byte, size int) {
	seq, n := protowire.ConsumeVarint(b)
	if n < 0 {
		return 0, nil, 0
	}
	nonce, m := protowire.ConsumeBytes(b[n:])
	if len(nonce) < nonceKeySize {
		return 0, nil, 0
	}
	return seq, nonce, n + m
}

// nonces remembers the results of recent writes. It forgets a whole set at a time,
// so it needs no pointer and no timer for each.
type nonces struct {
	mu   sync.Mutex
	sets nonceSets
	// inherited were read from files when the region opened.
	inherited nonceSets
	// Nonces that came by the time forgotten need not be kept.
	forgotten int64
	// files belong to whoever flushes.
	files []nonceFile
}

type nonceSets struct{ current, older nonceSet }

type nonceSet struct {
	offsets map[uint64]uint32
	entries []byte
	// first and last are when its entries came.
	first, last int64
}

type nonceFile struct {
	cluster.NonceFile
	size int
}

func (n *nonces) find(key uint64) (memo []byte, seq uint64, seen bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, set := range [...]*nonceSet{&n.sets.current, &n.sets.older, &n.inherited.current, &n.inherited.older} {
		if offset, ok := set.offsets[key]; ok {
			seq, nonce, _ := parseNonceEntry(set.entries[offset:])
			return nonce[nonceKeySize:], seq, true
		}
	}
	return nil, 0, false
}

func (n *nonces) add(entry []byte, now int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sets.add(entry, now)
}

func (n *nonceSets) add(entry []byte, now int64) {
	set := &n.current
	if set.offsets != nil && (len(set.entries) >= nonceBudget || now-set.first >= nonceLifetime) {
		n.older, n.current = n.current, nonceSet{}
	}
	if set.offsets == nil {
		*set = nonceSet{offsets: map[uint64]uint32{}, first: now}
	}
	_, nonce, _ := parseNonceEntry(entry)
	set.offsets[be.Uint64(nonce)] = uint32(len(set.entries))
	set.entries, set.last = append(set.entries, entry...), now
}

func encodeNonceFile(entries []byte) []byte {
	b := append([]byte(nonceFileHeader), entries...)
	return be.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func readNonceFile(data []byte, visit func(entry []byte)) error {
	end := len(data) - 4
	entries, ok := bytes.CutPrefix(data[:max(end, 0)], []byte(nonceFileHeader))
	for ok = ok && crc32.ChecksumIEEE(data[:end]) == be.Uint32(data[end:]); ok && len(entries) > 0; {
		_, _, size := parseNonceEntry(entries)
		if ok = size > 0; ok {
			visit(entries[:size])
			entries = entries[size:]
		}
	}
	if !ok {
		return errors.New("the nonce file is damaged or of a newer format; it is not needed 30 minutes after it was written")
	}
	return nil
}

// CheckNonceFile verifies the contents of a nonce file.
func CheckNonceFile(data []byte) error { return readNonceFile(data, func([]byte) {}) }

// StripNonceFile returns the contents of a nonce file without the results that it remembers,
// of which it cannot tell the rows. A write that is repeated still counts once.
func StripNonceFile(data []byte) ([]byte, error) {
	var entries []byte
	err := readNonceFile(data, func(entry []byte) {
		seq, nonce, _ := parseNonceEntry(entry)
		entries = appendNonceEntry(entries, seq, nonce[:nonceKeySize])
	})
	return encodeNonceFile(entries), err
}

// outdated returns how many of the oldest files hold only nonces that may be forgotten.
func (n *nonces) outdated(now int64) int {
	n.mu.Lock()
	now = max(now, n.forgotten+nonceLifetime)
	n.mu.Unlock()
	newer := 0
	for i := len(n.files) - 1; i >= 0; i-- {
		if n.files[i].Expires <= now || newer >= nonceBudget {
			return i + 1
		}
		newer += n.files[i].size
	}
	return 0
}
