package compaction

// A Store is what the policy knows of one family in one region. Times are milliseconds.
type Store struct {
	// Files come oldest first.
	Files []File
	// MajorAt is when the last major compaction ended, or 0.
	MajorAt int64
	// Cells with a timestamp below Expiry can go.
	Expiry int64
}

// A File is a slice of a store.
type File struct {
	// Size counts the rows that are the store's, and Dead those that a split or a
	// dropped range has taken from it.
	Size, Dead     int64
	Cells, Markers int64
	// EarliestPut and MaxTime enclose the timestamps.
	EarliestPut, MaxTime int64
	Created              int64
	// Major says that a major compaction wrote it.
	Major bool
	// Tagged says that cells may have a time to live of their own.
	Tagged bool
}

// Size returns the bytes that a major compaction would read.
func (s Store) Size() (size int64) {
	for _, f := range s.Files {
		size += f.Size
	}
	return size
}

// A marker is taken to mask about a row of this many cells.
const cellsPerMarker = 10

// Reclaimable estimates the bytes that a major compaction would free. It is 0 only
// if that would change nothing.
func (s Store) Reclaimable() (gain int64) {
	for i, f := range s.Files {
		gain += f.Dead
		if f.Tagged {
			gain++
		}
		if f.EarliestPut < s.Expiry {
			span := max(float64(f.MaxTime)-float64(f.EarliestPut), 1)
			gain += 1 + int64(float64(f.Size)*min((float64(s.Expiry)-float64(f.EarliestPut))/span, 1))
		}
		if f.Major {
			continue
		}
		if i > 0 {
			gain += f.Size // each of its cells may replace an older one
		}
		oldest := s.Files[0]
		gain += f.Markers * cellsPerMarker * (1 + (oldest.Size+oldest.Dead)/max(oldest.Cells, 1))
	}
	return gain
}

// Expired returns the first files in a row that hold only expired cells, which
// need no rewrite to go.
func (s Store) Expired() (p Pick) {
	for p.From < len(s.Files) && s.Files[p.From].MaxTime >= s.Expiry {
		p.From++
	}
	for p.To = p.From; p.To < len(s.Files) && s.Files[p.To].MaxTime < s.Expiry; {
		p.To++
	}
	return p
}
