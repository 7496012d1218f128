package master

import "sync"

// proposals are the automatic splits that servers have asked for.
type proposals struct {
	// rows has the latest row for each encoded name.
	rows sync.Map
	wake chan struct{}
}

// ProposeSplit implements cluster.Catalog.
func (m *Master) ProposeSplit(region string, row []byte) {
	m.proposals.rows.Store(region, row)
	select {
	case m.proposals.wake <- struct{}{}:
	default:
	}
}
