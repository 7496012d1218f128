package master

import (
	"context"
	"sync"

	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/exception"
)

// proposals are the automatic splits that servers have asked for.
type proposals struct {
	// rows has the latest row for each encoded name.
	rows sync.Map
	wake chan struct{}
}

// ProposeSplit implements cluster.Catalog.
func (m *Master) ProposeSplit(region string, row []byte) {
	m.proposals.rows.Store(region, row)
	concur.Nudge(m.proposals.wake)
}

// splitProposed takes one proposal at a time, since each costs a flush.
func (m *Master) splitProposed(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.proposals.wake:
		}
		for region := range m.proposals.rows.Range {
			if ctx.Err() != nil {
				return
			}
			row, _ := m.proposals.rows.LoadAndDelete(region)
			switch err := m.SplitRegion(region.(string), row.([]byte)); {
			case err == nil:
				m.options.Logger.Info("split a region by its table's policy", "region", region)
			case exception.ClassOf(err) == exception.IO:
				m.options.Logger.Warn("could not split a region", "region", region, "error", err)
			default:
				m.options.Logger.Debug("declined to split a region", "region", region, "reason", err)
			}
		}
	}
}
