package regionserver

import (
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/wal"
)

// parallelFlushes lets one region's files be encoded while another's wait for the disk.
const parallelFlushes = 4

// A recovering region takes a dead server's writes. Clients cannot find it, and it
// is opened only if the log has something for it.
type recovering struct {
	cluster.Recovery
	region *region.Region
}

// Recover implements cluster.Server.
func (s *Server) Recover(dead cluster.ServerName, regions []cluster.Recovery) error {
	byID := make(map[region.ID]*recovering, len(regions))
	for _, recovery := range regions {
		byID[recovery.Region.Hash()] = &recovering{Recovery: recovery}
	}
	var opened []*region.Region
	defer func() {
		for _, r := range opened {
			r.Abandon()
		}
	}()
	fs := s.options.FS
	err := wal.Replay(fs, fs.PathJoin(s.options.Root, cluster.LogDir(dead)), func(seq uint64, data []byte) error {
		record, err := region.ParseRecord(data)
		target := byID[record.Region]
		if err != nil || target == nil || record.Epoch != target.LoggedEpoch {
			return err
		}
		if target.region == nil {
			if target.region, err = region.OpenForRecovery(&s.host, target.Assignment); err != nil {
				return err
			}
			opened = append(opened, target.region)
		}
		if err := target.region.Replay(seq, record); err != nil || s.budget.used.Load() < s.budget.share(slowShare) {
			return err
		}
		return flushAll(opened)
	})
	if err != nil {
		return err
	}
	return flushAll(opened)
}

func flushAll(regions []*region.Region) error {
	var group errgroup.Group
	group.SetLimit(parallelFlushes)
	for _, r := range regions {
		group.Go(r.Flush)
	}
	return group.Wait()
}
