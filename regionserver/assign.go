package regionserver

import (
	"errors"
	"fmt"
	"sync"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/region"
)

// inTurn runs a call of the master's once those before it for the region have
// ended. served is nil unless the region is served here.
func (s *Server) inTurn(name string, do func(served *hosted) error) error {
	defer s.turns.Lock(name)()
	return s.whileRunning(func() error {
		h, _ := s.findHosted(name)
		return do(h)
	})
}

// Open implements cluster.Server.
func (s *Server) Open(a cluster.Assignment) error {
	name := a.Region.Encoded()
	return s.inTurn(name, func(served *hosted) error {
		switch {
		case served != nil && served.Epoch() == a.Epoch:
			return served.lostError()
		case served != nil && served.Epoch() > a.Epoch, s.ended.has(name, a.Epoch):
			return fmt.Errorf("region %s, epoch %d: %w", name, a.Epoch, cluster.ErrEnded)
		case served != nil:
			if err := s.suspend(served); err != nil {
				return err
			}
		}
		prepared := s.prepared.take(name)
		defer prepared.Close()
		r, err := prepared.Open(&s.host, a)
		if err != nil {
			return err
		}
		h := s.newHosted(r)
		for _, asked := range s.routes.add(h, a.MovedFrom) {
			if family := h.Table().FamilyIndex(asked.family); family >= 0 {
				_ = s.compactor.add(&job{hosted: h, family: family, kind: asked.kind}) // as in queue
			}
		}
		return nil
	})
}

// Close implements cluster.Server.
func (s *Server) Close(name string, epoch uint64) error {
	return s.inTurn(name, func(served *hosted) error {
		if served != nil && served.Epoch() <= epoch {
			if err := s.end(served, (*region.Region).Close); err != nil {
				return err
			}
			s.routes.remove(served)
			s.compactor.dismiss(served)
		}
		s.ended.add(name, epoch)
		s.routes.release(name, epoch)
		return nil
	})
}

// Suspend implements cluster.Server.
func (s *Server) Suspend(name string, epoch uint64) error {
	return s.inTurn(name, func(served *hosted) error {
		if served != nil && served.Epoch() <= epoch {
			if err := s.suspend(served); err != nil {
				return err
			}
		}
		s.ended.add(name, epoch)
		return nil
	})
}

func (s *Server) suspend(h *hosted) error {
	s.routes.hold(h, true)
	if err := s.end(h, (*region.Region).Suspend); err != nil {
		s.routes.hold(h, false)
		return err
	}
	s.routes.suspend(h, s.compactor.dismiss(h))
	s.ended.add(h.Info().Encoded(), h.Epoch())
	return nil
}

// end closes or suspends a region, and succeeds only if all its writes are in committed files.
func (s *Server) end(h *hosted, how func(*region.Region) error) error {
	err := errors.Join(how(h.Region), h.lostError())
	if err != nil {
		s.compactor.wake() // for the jobs that waited for the outcome
	}
	s.budget.wakeFlusher() // to trim the log
	return err
}

// endedRegions is how many regions' ended epochs are remembered one by one, at least.
const endedRegions = 1 << 15

// endedEpochs remembers the highest epoch that has ended for each region. What it
// forgets raises a floor for all regions, so it errs only by refusing a very old
// epoch. The master then gives a new one, which is above every region's so far.
type endedEpochs struct {
	mu             sync.Mutex
	current, older map[string]uint64
	floor          uint64
}

// add reports whether the epoch had not ended before.
func (e *endedEpochs) add(name string, epoch uint64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current == nil || len(e.current) >= endedRegions {
		for _, forgotten := range e.older {
			e.floor = max(e.floor, forgotten)
		}
		e.older, e.current = e.current, map[string]uint64{}
	}
	last := e.last(name)
	e.current[name] = max(last, epoch)
	return epoch > last
}

func (e *endedEpochs) last(name string) uint64 { return max(e.current[name], e.older[name], e.floor) }

func (e *endedEpochs) has(name string, epoch uint64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return epoch <= e.last(name)
}
