package split

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/minkedb/minke/internal/schema"
)

const megabyte = 1 << 20

// A Normalizer evens out the sizes of a table's regions. It splits those above twice
// the target size, and merges neighbours that together stay within it.
type Normalizer struct {
	// Enabled says whether the table is normalized at all.
	Enabled        bool
	Splits, Merges bool
	// A table with fewer than MinRegions has no merges, and one merge joins MaxMerged at most.
	MinRegions, MaxMerged int64
	// A region that is younger than MinAgeDays, or smaller than MinMegabytes, is not merged,
	// which spares a table that was split ahead of its data.
	MinAgeDays, MinMegabytes int64
	// The target size is TargetMegabytes, or else the table's size over TargetCount, or
	// else over its present count.
	TargetMegabytes, TargetCount int64
}

// DefaultNormalizer has HBase's settings.
func DefaultNormalizer() Normalizer {
	return Normalizer{Splits: true, Merges: true, MinRegions: 3, MaxMerged: 100, MinAgeDays: 3, MinMegabytes: 1}
}

// With returns n with the keys of hbase-site.xml that the functions have a value for.
func (n Normalizer) With(flag func(key string, def bool) bool, number func(key string, def int64) int64) Normalizer {
	const prefix = "hbase.normalizer."
	n.Enabled = flag("hbase.table.normalization.enabled", n.Enabled)
	n.Splits, n.Merges = flag(prefix+"split.enabled", n.Splits), flag(prefix+"merge.enabled", n.Merges)
	n.MinRegions = number(prefix+"merge.min.region.count", number(prefix+"min.region.count", n.MinRegions))
	n.MaxMerged = number(prefix+"merge.merge_request_max_number_of_regions", n.MaxMerged)
	n.MinAgeDays = number(prefix+"merge.min_region_age.days", n.MinAgeDays)
	n.MinMegabytes = number(prefix+"merge.min_region_size.mb", n.MinMegabytes)
	return n
}

// For returns n with a table's own settings. An error names one that it cannot read.
func (n Normalizer) For(table *schema.Table) (Normalizer, error) {
	s := settings{table: table}
	flag := func(key string, def bool) bool {
		return strings.EqualFold(strings.TrimSpace(cmp.Or(s.text(key), fmt.Sprint(def))), "true")
	}
	n = n.With(flag, func(key string, def int64) int64 {
		if s.text(key) == "" {
			return def
		}
		return s.size(key)
	})
	n.Enabled = flag("NORMALIZATION_ENABLED", n.Enabled)
	n.Splits, n.Merges = n.Splits && flag("SPLIT_ENABLED", true), n.Merges && flag("MERGE_ENABLED", true)
	n.TargetMegabytes = cmp.Or(s.size("NORMALIZER_TARGET_REGION_SIZE_MB"), s.size("NORMALIZER_TARGET_REGION_SIZE"))
	n.TargetCount = s.size("NORMALIZER_TARGET_REGION_COUNT")
	return n, s.err
}

// A Shape is what the normalizer knows of a region.
type Shape struct {
	Size int64
	Age  time.Duration
}

// A Step splits the region From if To is the next one, and otherwise merges those from From to before To.
type Step struct{ From, To int }

// Splits reports that the step is a split.
func (s Step) Splits() bool { return s.To == s.From+1 }

// Plan returns steps, in order and apart, for all of a table's regions in row order.
// Repeated planning comes to an end: a merge's result is not split, nor are both halves of a split merged.
func (n Normalizer) Plan(regions []Shape) (steps []Step) {
	if !n.Enabled || len(regions) == 0 {
		return nil
	}
	target := n.target(regions)
	merges := n.Merges && int64(len(regions)) >= n.MinRegions && target >= float64(n.MinMegabytes)*megabyte
	for from := 0; from < len(regions); {
		step := Step{from, from + 1}
		if n.splits(regions[from], target) {
			steps = append(steps, step)
		} else if merges {
			if step.To = from + max(1, n.mergeable(regions[from:], target)); !step.Splits() {
				steps = append(steps, step)
			}
		}
		from = step.To
	}
	return steps
}

func (n Normalizer) target(regions []Shape) float64 {
	if n.TargetMegabytes > 0 {
		return float64(n.TargetMegabytes) * megabyte
	}
	var total float64
	for _, r := range regions {
		total += float64(r.Size)
	}
	return total / float64(cmp.Or(n.TargetCount, int64(len(regions))))
}

// splits spares small regions, or one full region among empty ones would be halved for ever.
func (n Normalizer) splits(r Shape, target float64) bool {
	return n.Splits && float64(r.Size) > 2*math.Max(target, megabyte)
}

// mergeable returns how many regions at the start make one. An empty region joins any neighbour.
func (n Normalizer) mergeable(regions []Shape, target float64) (count int) {
	var sum int64
	for _, r := range regions {
		// As in HBase's figures, whatever is not empty counts as a megabyte.
		small := r.Size/megabyte < n.MinMegabytes && (r.Size == 0 || n.MinMegabytes > 1)
		young := r.Age.Hours()/24 < float64(n.MinAgeDays)
		fits := sum == 0 || r.Size == 0 || float64(sum+r.Size) <= target
		if small || young || !fits || n.splits(r, target) || int64(count) >= n.MaxMerged {
			break
		}
		sum, count = sum+r.Size, count+1
	}
	return count
}
