package master

import (
	"errors"
	"io"
	"io/fs"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/record"
	"github.com/minkedb/minke/internal/storage"
)

// maxPiece bounds the bytes of a file in one reply.
const maxPiece = 4 << 20

func (s service) describeSnapshot(r *pb.DescribeSnapshotRequest) (*pb.DescribeSnapshotResponse, error) {
	snapshot, err := s.m.Snapshot(r.GetName())
	return &pb.DescribeSnapshotResponse{Snapshot: record.Encode(nil, &snapshot, record.Snapshot)}, err
}

// readSnapshotFile needs no lease on the file: it lives as long as the snapshot, and once
// that is gone the export is to fail.
func (s service) readSnapshotFile(r *pb.ReadSnapshotFileRequest) (*pb.ReadSnapshotFileResponse, error) {
	snapshot, err := s.m.Snapshot(r.GetName())
	if err != nil {
		return nil, err
	}
	slice, ok := sliceIn(snapshot, r.GetRegion(), r.GetFile())
	if !ok {
		return nil, exception.DoNotRetry.New("the snapshot %s does not list the file %.300q; has it been replaced?", snapshot.Name, r.GetFile())
	}
	offset := min(r.GetOffset(), uint64(slice.Size))
	data := make([]byte, min(uint64(r.GetLength()), uint64(slice.Size)-offset, maxPiece))
	f, err := storage.OpenBulk(s.m.options.FS, s.m.path(slice.File))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, exception.DoNotRetry.New("%w", err)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	n, err := f.ReadAt(data, int64(offset))
	if n == len(data) || errors.Is(err, io.EOF) {
		err = nil
	}
	return &pb.ReadSnapshotFileResponse{Data: data[:n]}, err
}

func sliceIn(snapshot cluster.Snapshot, region uint32, file string) (cluster.Slice, bool) {
	if uint64(region) < uint64(len(snapshot.Regions)) {
		for _, store := range snapshot.Regions[region].Stores {
			for _, slice := range store.Slices {
				if slice.File == file {
					return slice, true
				}
			}
		}
	}
	return cluster.Slice{}, false
}
