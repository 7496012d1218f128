package regionserver

import (
	"sync"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/wal"
)

// A notebook takes edits in the catalog's place.
type notebook struct {
	cluster.Catalog
	mu    sync.Mutex
	edits []cluster.Edit
}

func (n *notebook) Commit(edit cluster.Edit) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.edits = append(n.edits, edit)
	return nil
}

// Rehearse implements cluster.Server.
func (s *Server) Rehearse(suspect cluster.ServerName, regions []cluster.Recovery) ([]cluster.Edit, error) {
	notes := &notebook{Catalog: s.options.Catalog}
	err := s.whileRunning(func() error {
		p := s.startReplay(s.life, regions, func() bool { return true })
		defer p.close()
		p.host.Catalog, p.begin = notes, func(*recovering) error { return nil }
		// Wherever the reading stops, what came before it is the start of the log.
		_ = wal.NewReader(s.options.FS, s.options.FS.PathJoin(s.options.Root, cluster.LogDir(suspect))).ReadOn(p.visit)
		return p.flush()
	})
	if err != nil {
		for _, edit := range notes.edits {
			s.options.Catalog.Release(edit.Files())
		}
		return nil, err
	}
	return notes.edits, nil
}
