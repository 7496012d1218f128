package master

import (
	"slices"
	"sync"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
)

// rehearsalPatience is how long a recovery waits for a rehearsal, which has a head start on the same work.
const rehearsalPatience = 5 * time.Second

// A rehearsal uses the seconds between a server's falling silent and the end of its
// session. Others turn its log into files, which count only if it is then found dead
// with its regions as they were. Its edits are then the flushes that it did not get to make.
type rehearsal struct {
	suspect cluster.ServerName
	// regions are as it found them, by encoded name.
	regions map[string]*catalog.Region
	// edits are complete once done is closed.
	edits []cluster.Edit
	done  chan struct{}
}

// rehearse starts a rehearsal, unless there is one: where many fall silent together,
// the fault is more likely the master's own.
func (m *Master) rehearse(suspect *member) {
	state := m.catalog.State()
	regions, placement := state.RegionsOn(suspect.Name()), m.newPlacement(state, suspect)
	r := &rehearsal{suspect: suspect.Name(), regions: map[string]*catalog.Region{}, done: make(chan struct{})}
	if len(regions) == 0 || placement.none() || suspect.present.Err() != nil {
		return
	}
	for _, region := range regions {
		r.regions[region.Encoded()] = region
	}
	if !m.rehearsal.CompareAndSwap(nil, r) {
		return
	}
	shares, _ := shareOut(regions, placement)
	edits := make([][]cluster.Edit, len(shares))
	go func() {
		var all sync.WaitGroup
		for i, s := range shares {
			all.Go(func() {
				var work []cluster.Recovery
				for _, region := range s.regions {
					work = append(work, cluster.Recovery{Assignment: assignment(state, region), LoggedEpoch: region.Epoch})
				}
				edits[i], _ = s.by.Rehearse(r.suspect, work) // what it has not done is left to the recovery
			})
		}
		all.Wait()
		r.edits = slices.Concat(edits...)
		close(r.done)
	}()
}

// takeRehearsal returns a server's rehearsal, or nil. The caller passes it on to dropRehearsal.
func (m *Master) takeRehearsal(name cluster.ServerName) *rehearsal {
	if r := m.rehearsal.Load(); r != nil && r.suspect == name && m.rehearsal.CompareAndSwap(r, nil) {
		return r
	}
	return nil
}

// dropRehearsal lets go of those of its files that the catalog has not come to list.
func (m *Master) dropRehearsal(r *rehearsal) {
	if r == nil {
		return
	}
	go func() {
		<-r.done
		var files []string
		for _, edit := range r.edits {
			files = append(files, edit.Files()...)
		}
		m.janitor.offer(files)
	}()
}

// await returns the edits, or none if they take too long.
func (r *rehearsal) await() []cluster.Edit {
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return r.edits
	case <-time.After(rehearsalPatience):
		return nil
	}
}

// commit makes the edits of the regions that have not changed, as the last ones of their epochs.
func (r *rehearsal) commit(e *catalog.Edit, edits []cluster.Edit) error {
	unchanged := map[string]bool{}
	for _, edit := range edits {
		was, now := r.regions[edit.Region], e.Region(edit.Region)
		if _, seen := unchanged[edit.Region]; !seen {
			unchanged[edit.Region] = was != nil && now != nil && now.State == catalog.Open && now.Epoch == was.Epoch && now.Edits == was.Edits
		}
		if unchanged[edit.Region] {
			edit.Number = now.Edits + 1
			if _, err := e.Commit(edit); err != nil {
				return err
			}
		}
	}
	return nil
}
