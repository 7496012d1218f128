package pb

import (
	"math"

	"github.com/minkedb/minke/internal/cluster"
)

// FromRegionLoad returns the figures' message.
func FromRegionLoad(l cluster.RegionLoad) *RegionLoad {
	shareOfFiles := func(size int64) *float32 { return new(float32(float64(size) / float64(max(l.FileSize, 1)))) }
	message := &RegionLoad{
		RegionSpecifier:           FromRegionName(l.Region.Name()),
		Stores:                    new(uint32(len(l.Stores))),
		Storefiles:                new(uint32(l.Files)),
		StoreRefCount:             new(int32(l.FileReaders)),
		StorefileSize_MB:          new(Megabytes(l.FileSize)),
		RegionSize_MB:             new(Megabytes(l.FileSize)),
		StoreUncompressedSize_MB:  new(Megabytes(l.PlainSize)),
		MemStoreSize_MB:           new(Megabytes(l.MemstoreSize)),
		StorefileIndexSize_KB:     new(uint64(kilobytes(l.RootIndexSize))),
		RootIndexSize_KB:          new(kilobytes(l.RootIndexSize)),
		TotalStaticIndexSize_KB:   new(kilobytes(l.IndexSize)),
		TotalStaticBloomSize_KB:   new(kilobytes(l.BloomSize)),
		DataLocality:              shareOfFiles(l.LocalSize),
		BlocksLocalWeight:         new(uint64(l.LocalSize)),
		BlocksTotalWeight:         new(uint64(l.FileSize)),
		CurrentRegionCachedRatio:  shareOfFiles(l.CachedSize),
		ReadRequestsCount:         new(l.Reads),
		FilteredReadRequestsCount: new(l.FilteredReads),
		WriteRequestsCount:        new(l.Writes),
		CompactionState:           RegionLoad_CompactionState(l.Compactions).Enum(),
		TotalCompacting_KVs:       new(uint64(l.Compacting)),
		CurrentCompacted_KVs:      new(uint64(l.Compacted)),
		LastMajorCompactionTs:     new(uint64(l.OldestMajorCompactionAt)),
		CompleteSequenceId:        new(uint64),
	}
	for _, s := range l.Stores {
		*message.CompleteSequenceId = max(*message.CompleteSequenceId, s.FlushedSeq)
		message.StoreCompleteSequenceId = append(message.StoreCompleteSequenceId, &StoreSequenceId{FamilyName: Present(s.Family), SequenceId: &s.FlushedSeq})
	}
	return message
}

// Megabytes rounds a size down, but never to zero: tools take a region of size zero
// for an empty one.
func Megabytes(size int64) uint32 { return inUnits(size, 1<<20) }

func kilobytes(size int64) uint32 { return inUnits(size, 1<<10) }

func inUnits(size, unit int64) uint32 {
	if size <= 0 {
		return 0
	}
	return uint32(min(max(1, size/unit), math.MaxInt32))
}
