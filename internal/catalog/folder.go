package catalog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/minkedb/minke/internal/storage"
	"github.com/minkedb/minke/wal"
)

const (
	magic       = "MINKECAT"
	version     = 1
	currentFile = "CURRENT"
)

var be = binary.BigEndian

// A folder holds numbered generations. Generation n is checkpoint n and log n, which
// has the edits after it. CURRENT names the newest, so that its loss is noticed.
type folder struct {
	fs  vfs.FS
	dir string
	// passOver hears the fault of each checkpoint that cannot be used.
	passOver func(error)
}

// A position is a generation and the sequence number of a log record. Records are
// numbered through all generations without gaps.
type position struct{ generation, seq uint64 }

func (p position) encode() []byte {
	return seal(be.AppendUint64(be.AppendUint64(be.AppendUint32([]byte(magic), version), p.generation), p.seq))
}

func seal(data []byte) []byte { return be.AppendUint32(data, crc32.ChecksumIEEE(data)) }

func decodePosition(data []byte) (position, error) {
	end := len(data) - crc32.Size
	if end < len(magic)+4 || !bytes.HasPrefix(data, []byte(magic)) || crc32.ChecksumIEEE(data[:end]) != be.Uint32(data[end:]) {
		return position{}, fmt.Errorf("%w: a header fails its checksum", ErrDamaged)
	}
	body := data[len(magic):end]
	if found := be.Uint32(body); found != version || len(body) != 4+8+8 {
		return position{}, fmt.Errorf("%w: its format version is %d, and this one reads %d", ErrNewer, found, version)
	}
	return position{be.Uint64(body[4:]), be.Uint64(body[12:])}, nil
}

func (f folder) logPath(generation uint64) string {
	return f.fs.PathJoin(f.dir, fmt.Sprintf("%08d.log", generation))
}

func (f folder) checkpointPath(generation uint64) string {
	return f.fs.PathJoin(f.dir, fmt.Sprintf("%08d.sst", generation))
}

func (f folder) writeCurrent(p position) error {
	return storage.WriteFile(f.fs, f.fs.PathJoin(f.dir, currentFile), p.encode())
}

// readCurrent returns the zero position if there is no such file.
func (f folder) readCurrent() (position, error) {
	data, err := storage.ReadFile(f.fs, f.fs.PathJoin(f.dir, currentFile))
	if errors.Is(err, fs.ErrNotExist) {
		return position{}, nil
	} else if err != nil {
		return position{}, err
	}
	p, err := decodePosition(data)
	if err != nil {
		return position{}, fmt.Errorf("%s: %w", currentFile, err)
	}
	return p, nil
}

// entries returns the generation of each path in the folder that has one.
func (f folder) entries() (map[string]uint64, error) {
	names, err := f.fs.List(f.dir)
	if err != nil {
		return nil, err
	}
	entries := map[string]uint64{}
	for _, name := range names {
		digits, _, _ := strings.Cut(name, ".")
		if generation, err := strconv.ParseUint(digits, 10, 64); err == nil {
			entries[f.fs.PathJoin(f.dir, name)] = generation
		}
	}
	return entries, nil
}

func (f folder) remove(doomed func(generation uint64) bool) error {
	entries, err := f.entries()
	for path, generation := range entries {
		if doomed(generation) {
			err = errors.Join(err, f.fs.RemoveAll(path))
		}
	}
	return err
}

// survey returns the generations that have a checkpoint, oldest first. It makes sure
// that anything beyond CURRENT is only what a crash left of an unused generation.
func (f folder) survey(current position) ([]uint64, error) {
	entries, err := f.entries()
	if err != nil {
		return nil, err
	}
	var checkpoints []uint64
	for path, generation := range entries {
		unnamed := fmt.Errorf("%w: %s is missing or older than %s; restore the folder from a backup", ErrDamaged, currentFile, path)
		switch {
		case current.generation == 0 && generation > 1:
			return nil, unnamed
		case generation > current.generation && path == f.logPath(generation):
			if err := wal.Replay(f.fs, path, func(uint64, []byte) error { return unnamed }); err != nil {
				return nil, err
			}
		case generation <= current.generation && path == f.checkpointPath(generation):
			checkpoints = append(checkpoints, generation)
		}
	}
	slices.Sort(checkpoints)
	return checkpoints, nil
}

// CheckLog fails if a folder in which a log was made is gone or has been emptied.
// To replay it would find no records, and take that for the truth.
func CheckLog(fsys vfs.FS, dir string) error {
	names, err := storage.List(fsys, dir)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(names, func(name string) bool { return name != storage.LockFile }) {
		return fmt.Errorf("the log in %s is missing", dir)
	}
	return nil
}
