package split

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/schema"
)

func normalizerOf(attributes ...string) (Normalizer, error) {
	values := map[string]string{"NORMALIZATION_ENABLED": "true"}
	for pair := range slices.Chunk(attributes, 2) {
		values[pair[0]] = pair[1]
	}
	return DefaultNormalizer().For(&schema.Table{Descriptor: schema.Descriptor{Attributes: values}})
}

func oldRegions(megabytes ...int64) (regions []Shape) {
	for _, size := range megabytes {
		regions = append(regions, Shape{Size: size * megabyte, Age: 4 * 24 * time.Hour})
	}
	return regions
}

func TestNormalizerPlans(t *testing.T) {
	const minSize = "hbase.normalizer.merge.min_region_size.mb"
	for name, test := range map[string]struct {
		sizes      []int64
		attributes []string
		want       []Step
	}{
		"even":          {[]int64{10, 12, 9, 11}, nil, nil},
		"uneven":        {[]int64{5, 5, 5, 60, 20}, nil, []Step{{0, 3}, {3, 4}}},
		"off":           {[]int64{5, 5, 5, 60, 20}, []string{"NORMALIZATION_ENABLED", "false"}, nil},
		"no splits":     {[]int64{5, 5, 5, 60, 20}, []string{"SPLIT_ENABLED", "false"}, []Step{{0, 3}}},
		"no merges":     {[]int64{5, 5, 5, 60, 20}, []string{"hbase.normalizer.merge.enabled", "false"}, []Step{{3, 4}}},
		"too young":     {[]int64{5, 5, 20, 20}, []string{"hbase.normalizer.merge.min_region_age.days", "5"}, nil},
		"too few":       {[]int64{1, 1}, []string{"NORMALIZER_TARGET_REGION_SIZE_MB", "10"}, nil},
		"target size":   {[]int64{4, 4, 4, 21}, []string{"NORMALIZER_TARGET_REGION_SIZE_MB", "10"}, []Step{{0, 2}, {3, 4}}},
		"more regions":  {[]int64{30, 30}, []string{"NORMALIZER_TARGET_REGION_COUNT", "6"}, []Step{{0, 1}, {1, 2}}},
		"fewer regions": {[]int64{3, 3, 3, 3}, []string{"NORMALIZER_TARGET_REGION_COUNT", "2"}, []Step{{0, 2}, {2, 4}}},
		"empty stay":    {[]int64{0, 0, 1, 0}, nil, nil},
		"empty go":      {[]int64{0, 9, 0, 9, 9}, []string{minSize, "0"}, []Step{{0, 3}}},
		"few at once":   {[]int64{0, 0, 0}, []string{minSize, "0", "hbase.normalizer.merge.merge_request_max_number_of_regions", "2"}, []Step{{0, 2}}},
	} {
		n, err := normalizerOf(test.attributes...)
		require.NoError(t, err)
		require.Equal(t, test.want, n.Plan(oldRegions(test.sizes...)), name)
	}
	require.Empty(t, DefaultNormalizer().Plan(oldRegions(1, 1, 1, 99)), "a table must ask for it")
	_, err := normalizerOf("NORMALIZER_TARGET_REGION_COUNT", "many")
	require.ErrorContains(t, err, "NORMALIZER_TARGET_REGION_COUNT")
}

func TestNormalizingComesToRest(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 500 {
		n := DefaultNormalizer()
		n.Enabled, n.MinAgeDays, n.MinMegabytes = true, 0, random.Int64N(2)
		n.TargetCount, n.TargetMegabytes = random.Int64N(2)*random.Int64N(40), random.Int64N(2)*random.Int64N(200)
		regions := make([]Shape, 1+random.IntN(30))
		for i := range regions {
			regions[i].Size = random.Int64N(2) * random.Int64N(megabyte<<random.IntN(11))
		}
		for round := 0; ; round++ {
			steps := n.Plan(regions)
			if len(steps) == 0 {
				break
			}
			require.Less(t, round, 100, "%+v %v", n, regions)
			for _, step := range slices.Backward(steps) {
				var sum int64
				for _, r := range regions[step.From:step.To] {
					sum += r.Size
				}
				next := []Shape{{Size: sum}}
				if step.Splits() {
					next = []Shape{{Size: sum / 2}, {Size: sum - sum/2}}
				}
				regions = slices.Replace(regions, step.From, step.To, next...)
			}
		}
	}
}
