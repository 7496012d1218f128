package master

import (
	"cmp"
	"time"

	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/split"
)

// A tuning is those of the Options that may change while the master runs.
type tuning struct {
	sanityChecks                   bool
	trashDelay, snapshotTTL        time.Duration
	balancePeriod, normalizePeriod time.Duration
	normalizer                     split.Normalizer
}

// Reconfigure takes from o the sanity checks, the lives of the trash and of snapshots, and
// the settings of the balancer and the normalizer.
func (m *Master) Reconfigure(o Options) {
	next := &tuning{
		sanityChecks: o.SanityChecks, trashDelay: cmp.Or(o.TrashDelay, defaultTrashDelay), snapshotTTL: o.SnapshotTTL,
		balancePeriod: cmp.Or(o.BalancePeriod, defaultBalancePeriod), normalizePeriod: cmp.Or(o.NormalizePeriod, defaultNormalizePeriod),
		normalizer: cmp.Or(o.Normalizer, split.DefaultNormalizer()),
	}
	former := cmp.Or(m.tuning.Swap(next), next)
	if former.balancePeriod != next.balancePeriod {
		concur.Nudge(m.balancer.wake)
	}
	if former.normalizePeriod != next.normalizePeriod {
		concur.Nudge(m.normalizer.retime)
	}
}
