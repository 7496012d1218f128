package master

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/minkedb/minke/internal/bulk"
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/record"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/master/internal/descriptor"
)

// maxImportedSeq leaves room in the log of a server, which goes on from the highest that it opens.
const maxImportedSeq = 1 << 62

func (s service) beginImport(r *pb.BeginImportRequest) (*pb.BeginImportResponse, error) {
	_, err := s.m.admitSnapshot(r.Snapshot)
	var response pb.BeginImportResponse
	if err == nil && r.Upload != nil {
		response.WholeFiles, err = s.m.uploads.Resume(r.GetUpload())
	}
	return &response, err
}

func (s service) finishImport(r *pb.FinishImportRequest) (*pb.FinishImportResponse, error) {
	var files []bulk.File
	var refused error
	if r.GetFiles() > 0 {
		if files, refused = s.m.uploads.Await(r.GetUpload(), r.GetFiles(), checkPatience); files == nil && refused == nil {
			return &pb.FinishImportResponse{Imported: new(false)}, nil
		}
	}
	// No region has written these files, so the janitor would take them for leftovers.
	// The lock also makes a repeat wait for the call that it repeats.
	s.m.janitor.working.Lock()
	defer s.m.janitor.working.Unlock()
	if s.m.catalog.State().ProcedureOf(nonceOf(r)) != nil {
		_, err := s.m.catalog.Settled()
		return &pb.FinishImportResponse{Imported: new(true)}, err
	}
	if refused != nil {
		return nil, refused
	}
	return &pb.FinishImportResponse{Imported: new(true)}, s.m.importSnapshot(nonceOf(r), r.Snapshot, files)
}

// admitSnapshot decodes a snapshot from outside, and checks all of it but its slices.
func (m *Master) admitSnapshot(encoded []byte) (s cluster.Snapshot, err error) {
	if err := record.Decode(bytes.Clone(encoded), &s, record.Snapshot); err != nil {
		return s, exception.DoNotRetry.New("the request does not hold a snapshot: %w", err)
	} else if s.Table == nil {
		return s, exception.DoNotRetry.New("the snapshot has no schema")
	}
	if err := checkNewSnapshot(m.catalog.State(), s.Name); err != nil {
		return s, err
	}
	if s.Table, err = descriptor.ForCreate(s.Table, m.tuning.Load().sanityChecks); err != nil {
		return s, err
	}
	var splits [][]byte
	for _, r := range s.Regions[min(1, len(s.Regions)):] {
		splits = append(splits, r.Region.Start)
	}
	wanted, err := descriptor.Regions(s.Table.Name, splits, 0)
	if err != nil {
		return s, err
	}
	if !slices.EqualFunc(s.Regions, wanted, func(r cluster.SnapshotRegion, w schema.Region) bool {
		return r.Region.Table == w.Table && cluster.RowsOf(r.Region).Equal(cluster.RowsOf(w))
	}) {
		return s, exception.DoNotRetry.New("the regions of the snapshot %s do not hold each row of its table once, in order", s.Name)
	}
	return s, nil
}

func (m *Master) importSnapshot(nonce catalog.Nonce, encoded []byte, files []bulk.File) error {
	s, err := m.admitSnapshot(encoded)
	if err != nil {
		return err
	}
	names := make([]string, len(files))
	for i, f := range files {
		family := s.Table.FamilyIndex([]byte(f.Family))
		if family < 0 {
			return s.Table.NoSuchFamily([]byte(f.Family))
		} else if err := f.CheckFor(s.Table.Families[family]); err != nil {
			return err
		}
		names[i] = cluster.DataFile(s.Regions[0].Region, f.Family, 0, rand.Uint64())
	}
	for _, r := range s.Regions {
		for family, store := range r.Stores {
			if err := bindSlices(store.Slices, cluster.RowsOf(r.Region), family, files, names); err != nil {
				return err
			}
			if len(store.Slices) == 0 {
				delete(r.Stores, family)
			} else {
				r.Stores[family] = cluster.Store{Slices: store.Slices} // the rest would speak of another log
			}
		}
	}
	defer m.janitor.offer(names) // in case the edit is not made
	if err := m.adoptFiles(files, names); err != nil {
		return err
	}
	_, err = m.record(nonce, func(e *catalog.Edit) error { return m.addSnapshot(e, s) })
	return err
}

// bindSlices gives a store's slices the names and sizes of the uploaded files that they number.
func bindSlices(list []cluster.Slice, region cluster.RowRange, family string, files []bulk.File, names []string) error {
	listed := map[int]bool{}
	for i := range list {
		s := &list[i]
		n, err := strconv.Atoi(s.File)
		if err != nil || n < 0 || n >= len(files) || files[n].Family != family || listed[n] {
			return exception.DoNotRetry.New("a store lists the file %.40q twice, or none of its family with that number was sent", s.File)
		}
		if s.MaxSeq > maxImportedSeq {
			return exception.DoNotRetry.New("a file has the sequence number %d, which is too high", s.MaxSeq)
		}
		if s.Rows = cluster.Union(cluster.Within(s.Rows, region), nil); len(s.Rows) == 0 {
			return exception.DoNotRetry.New("a store lists the file %d for no rows of its region", n)
		}
		s.File, s.Size, listed[n] = names[n], files[n].Size, true
	}
	return nil
}
