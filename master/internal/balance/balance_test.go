package balance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

func serverName(i int) cluster.ServerName { return cluster.ServerName{Host: "h", Port: i} }
func tableName(i int) schema.TableName    { return schema.TableName{Qualifier: fmt.Sprint(i)} }

// build makes a cluster. describe returns a region's server and figures.
func build(servers, regions int, describe func(i int) (int, Region)) []Server {
	all := make([]Server, servers)
	for i := range all {
		all[i].Name = serverName(i)
	}
	for i := range regions {
		at, r := describe(i)
		r.Name = fmt.Sprint(i)
		all[at].Regions = append(all[at].Regions, r)
	}
	return all
}

func randomCluster(random *rand.Rand) []Server {
	servers, tables := 2+random.IntN(14), 1+random.IntN(12)
	used, spread := 1+random.IntN(servers), 3*random.Float64()
	loads, sizes := float64(random.IntN(2)*1000), float64(random.IntN(2)<<30)
	return build(servers, random.IntN(250), func(int) (int, Region) {
		return random.IntN(used), Region{
			Table: tableName(random.IntN(1 + random.IntN(tables))),
			Load:  loads * math.Exp(spread*random.NormFloat64()), Size: int64(sizes * random.ExpFloat64()),
		}
	})
}

func apply(t *testing.T, servers []Server, moves []Move) []Server {
	byName := map[string]Move{}
	for _, m := range moves {
		require.NotEqual(t, m.From, m.To)
		byName[m.Region] = m
	}
	require.Len(t, byName, len(moves), "a region moves twice")
	next := build(len(servers), 0, nil)
	for _, s := range servers {
		for _, r := range s.Regions {
			to := s.Name
			if m, ok := byName[r.Name]; ok {
				require.Equal(t, s.Name, m.From)
				to = m.To
			}
			next[to.Port].Regions = append(next[to.Port].Regions, r)
		}
	}
	return next
}

// extremes returns the least and the greatest sum over a server's regions.
func extremes(servers []Server, of func(Region) float64) (least, most float64) {
	sums := make([]float64, len(servers))
	for i, s := range servers {
		for _, r := range s.Regions {
			sums[i] += of(r)
		}
	}
	return slices.Min(sums), slices.Max(sums)
}

func loadOf(r Region) float64 { return r.Load }
func sizeOf(r Region) float64 { return float64(r.Size) }

func requireLevel(t *testing.T, servers []Server) {
	t.Helper()
	for table := -1; table < 12; table++ {
		name := tableName(table)
		least, most := extremes(servers, func(r Region) float64 {
			if table < 0 || r.Table == name {
				return 1
			}
			return 0
		})
		require.LessOrEqual(t, most-least, 1.0, "table %d", table)
	}
}

func withNoise(random *rand.Rand, servers []Server) []Server {
	noisy := slices.Clone(servers)
	together := random.IntN(2) == 0
	for i := range noisy {
		noisy[i].Regions = slices.Clone(noisy[i].Regions)
		factor := 0.8 + 0.4*float64(random.IntN(2))
		for j := range noisy[i].Regions {
			if !together {
				factor = 0.8 + 0.4*random.Float64()
			}
			noisy[i].Regions[j].Load *= factor
		}
	}
	return noisy
}

func TestAPlanLevelsCountsAndSettles(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 1))
		servers := randomCluster(random)
		moves := Plan(servers, 0)
		require.Equal(t, moves, Plan(servers, 0))
		servers = apply(t, servers, moves)
		requireLevel(t, servers)
		random.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
		for _, s := range servers {
			slices.Reverse(s.Regions)
		}
		require.Empty(t, Plan(servers, 0), "seed %d", seed)
	}
}

func TestLimitedPlansGetThereToo(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		servers, limit := randomCluster(random), 1+random.IntN(20)
		for round := 0; ; round++ {
			moves := Plan(servers, limit)
			if len(moves) == 0 {
				break
			}
			require.LessOrEqual(t, len(moves), limit)
			require.Less(t, round, 500, "seed %d", seed)
			servers = apply(t, servers, moves)
		}
		requireLevel(t, servers)
	}
}

func TestNoiseDoesNotUndoAPlan(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		n := 2 + random.IntN(12)
		// Counts are level, and the first server has all the hot regions.
		servers := build(n, n*(3+random.IntN(20)), func(i int) (int, Region) {
			r := Region{Table: tableName(i / n % 3), Load: 100 * random.Float64(), Size: 1 << 30}
			if i%n == 0 {
				r.Load = 2000 + 2000*random.Float64()
			}
			return i % n, r
		})
		servers = apply(t, servers, Plan(servers, 0))
		for range 5 {
			require.Empty(t, Plan(withNoise(random, servers), 0), "seed %d", seed)
		}
	}
}

// Whatever the start, noise may tip a cluster over the margin, but does not keep it moving.
func TestNoiseDiesDown(t *testing.T) {
	late := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 4))
		servers := randomCluster(random)
		for round := range 100 {
			moves := Plan(withNoise(random, servers), 0)
			if servers = apply(t, servers, moves); round >= 90 && len(moves) > 0 {
				late++
			}
		}
	}
	require.Less(t, late, 10, "of 1000 late plans")
}

func TestLoadAndSizeAreEvenedOut(t *testing.T) {
	servers := build(4, 80, func(i int) (int, Region) {
		r := Region{Table: tableName(i / 4 % 2), Load: 10, Size: 100 << 20}
		switch i % 4 {
		case 0:
			r.Load = 1000
		case 1:
			r.Size = 10 << 30
		}
		return i % 4, r
	})
	moves := Plan(servers, 0)
	require.LessOrEqual(t, len(moves), 60)
	servers = apply(t, servers, moves)
	requireLevel(t, servers)
	for _, of := range []func(Region) float64{loadOf, sizeOf} {
		least, most := extremes(servers, of)
		require.Less(t, most, 1.1*least)
	}
}

func TestWhatNoMoveHelpsCausesNone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 5))
	for name, describe := range map[string]func(i int) Region{
		"even":    func(int) Region { return Region{Load: 1000, Size: 1 << 30} },
		"trivial": func(i int) Region { return Region{Load: float64(i%5/4) * 5, Size: int64(i%5/4) * 20 << 20} },
		"hot":     func(i int) Region { return Region{Load: 500 + 100*random.Float64() + 1e6*float64(1-min(i, 1))} },
		"large":   func(i int) Region { return Region{Size: 1<<30 + 1<<40*int64(1-min(i, 1))} },
		"absurd":  func(i int) Region { return Region{Load: []float64{math.NaN(), -1, math.Inf(1)}[i/5%3], Size: -1} },
	} {
		servers := build(5, 45, func(i int) (int, Region) { return i % 5, describe(i) })
		for range 20 {
			require.Empty(t, Plan(withNoise(random, servers), 0), name)
		}
	}
	require.Empty(t, Plan(nil, 0))
}

func TestANewServerCostsLittleMoreThanItsShare(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 6))
		tables := 1 + random.IntN(40)
		servers := build(9, 900, func(i int) (int, Region) {
			return i % 9, Region{Table: tableName(random.IntN(tables)), Load: 1000 * random.Float64(), Size: random.Int64N(10 << 30)}
		})
		servers = append(apply(t, servers, Plan(servers, 0)), Server{Name: serverName(9)})
		require.LessOrEqual(t, len(Plan(servers, 0)), 100, "seed %d", seed)
	}
}

func TestTheCheapRegionMoves(t *testing.T) {
	servers := build(2, 8, func(i int) (int, Region) {
		if i == 2 {
			return 0, Region{Load: 1, Size: 1 << 20}
		}
		return i / 5, Region{Load: 1000, Size: 1 << 30}
	})
	require.Equal(t, []Move{{"2", serverName(0), serverName(1)}}, Plan(servers, 0))
}

func TestAPlacerSpreadsEachTableAndFavoursTheEmptier(t *testing.T) {
	require.Zero(t, NewPlacer(nil).Place(tableName(0)))
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 7))
		counts := map[cluster.ServerName]int{}
		for i := range 1 + random.IntN(8) {
			counts[serverName(i)] = random.IntN(30)
		}
		placer, twin := NewPlacer(counts), NewPlacer(counts)
		var held [5][8]int
		for table, n := 0, 0; n < 100; n++ {
			if random.IntN(4) == 0 {
				table = random.IntN(len(held))
			}
			got := placer.Place(tableName(table))
			require.Equal(t, got, twin.Place(tableName(table)))
			for other, count := range counts {
				lead := held[table][got.Port] - held[table][other.Port]
				require.True(t, lead < 0 || lead == 0 && counts[got] <= count, "seed %d", seed)
			}
			held[table][got.Port]++
			counts[got]++
		}
	}
}

func BenchmarkPlanAMillionRegions(b *testing.B) {
	for _, c := range []struct {
		name              string
		tables, used, hot int
	}{{"level", 1, 1000, 0}, {"half empty", 100, 500, 0}, {"small tables", 200_000, 999, 0}, {"hot servers", 100, 1000, 100}} {
		b.Run(c.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 8))
			servers := build(1000, 1_000_000, func(i int) (int, Region) {
				r := Region{Table: tableName(random.IntN(c.tables)), Load: 100 * random.ExpFloat64(), Size: random.Int64N(10 << 30)}
				if i%c.used < c.hot {
					r.Load *= 5
				}
				return i % c.used, r
			})
			for b.Loop() {
				b.ReportMetric(float64(len(Plan(servers, 0))), "moves")
			}
		})
	}
}
