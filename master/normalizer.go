package master

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/split"
)

const defaultNormalizePeriod = 5 * time.Minute

type normalizer struct {
	// retime is nudged when the period has changed.
	retime chan struct{}
	// running lets one plan be made and carried out at a time.
	running sync.Mutex
}

// normalize splits and merges the regions of those tables that ask for it, one round each.
// It reports false if the normalizer is switched off.
func (m *Master) normalize(q tableQuery) (ran bool, err error) {
	m.normalizer.running.Lock()
	defer m.normalizer.running.Unlock()
	state := m.catalog.State()
	if state.Cluster().NormalizerOff {
		return false, nil
	}
	tables, err := m.listTables(state, q)
	sizes := sync.OnceValue(m.regionSizes)
	for _, t := range tables {
		// The settings of a table that has been admitted can be read.
		n, _ := m.tuning.Load().normalizer.For(t.Schema)
		n.Splits, n.Merges = n.Splits && !state.Cluster().SplitsOff, n.Merges && !state.Cluster().MergesOff
		if n.Enabled && t.State == catalog.Enabled {
			err = errors.Join(err, m.normalizeRegions(n, state.RegionsOf(t.Schema.Name), sizes()))
		}
	}
	return true, err
}

// regionSizes asks for the sizes of the regions that are served, by encoded name.
func (m *Master) regionSizes() map[string]int64 {
	sizes := map[string]int64{}
	for _, load := range m.loads() {
		for _, r := range load.Regions {
			sizes[r.Region.Encoded()] = r.FileSize + r.MemstoreSize
		}
	}
	return sizes
}

func (m *Master) normalizeRegions(n split.Normalizer, regions []*catalog.Region, sizes map[string]int64) error {
	names, shapes := make([]string, len(regions)), make([]split.Shape, len(regions))
	for i, r := range regions {
		size, served := sizes[r.Encoded()]
		if !served {
			return nil // the mean would be wrong
		}
		// A region's id is the time at which it was made, or a little after.
		names[i], shapes[i] = r.Encoded(), split.Shape{Size: size, Age: max(0, m.options.Now().Sub(time.UnixMilli(r.Info.ID)))}
	}
	for _, step := range n.Plan(shapes) {
		if m.running.Err() != nil || m.catalog.State().Cluster().NormalizerOff {
			break
		}
		var err error
		if step.Splits() {
			err = m.SplitRegion(names[step.From], nil)
		} else {
			err = m.MergeRegions(names[step.From:step.To], false)
		}
		table := regions[0].Info.Table.String()
		switch {
		case err == nil:
			m.options.Logger.Info("normalized", "table", table, "split", step.Splits(), "regions", names[step.From:step.To])
		case exception.ClassOf(err).Retryable():
			return err
		default: // it has no midpoint, or has changed since the plan was made
			m.options.Logger.Info("the normalizer has passed over regions", "table", table, "reason", err)
		}
	}
	return nil
}

// keepNormalized runs the normalizer now and then.
func (m *Master) keepNormalized(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.normalizer.retime:
		case <-time.After(m.tuning.Load().normalizePeriod):
			if _, err := m.normalize(tableQuery{}); err != nil && ctx.Err() == nil {
				m.options.Logger.Warn("the normalizer could not take all its steps", "error", err)
			}
		}
	}
}
