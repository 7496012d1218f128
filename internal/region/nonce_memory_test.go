package region

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
)

func nonceEntry(key uint64) []byte {
	return appendNonceEntry(nil, key, append(be.AppendUint64(nil, key), make([]byte, 16)...))
}

func (r *Region) remembers(key uint64) bool {
	_, _, seen := r.nonces.find(key)
	return seen
}

func TestNoncesFitTheirLimitAndTheLatestStay(t *testing.T) {
	const limit, bytesEach, mostInASecond = 1 << 20, 80, 200
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		regions := make([]*Region, 1<<seed)
		for i := range regions {
			regions[i] = new(Region)
		}
		var homes []*Region
		busy := regions
		for now := int64(nonceLifetime); len(homes) < 5*limit/bytesEach; now += 1000 {
			if random.IntN(50) == 0 {
				busy = regions[random.IntN(len(regions)):]
			}
			for range random.IntN(mostInASecond) {
				r := busy[random.IntN(len(busy))]
				r.nonces.add(nonceEntry(uint64(len(homes))), now)
				homes = append(homes, r)
			}
			require.LessOrEqual(t, ForgetNonces(regions, now, limit), int64(limit), "seed %d", seed)
			for key := max(len(homes)-limit/5/bytesEach, 0); key < len(homes); key += 37 {
				require.True(t, homes[key].remembers(uint64(key)), "seed %d: nonce %d of %d", seed, key, len(homes))
			}
		}
		require.False(t, homes[0].remembers(0))
	}
}

func TestNoncesLastTheirLifetimeWhileThereIsRoom(t *testing.T) {
	const start = 5 * nonceLifetime
	r := new(Region)
	r.nonces.add(nonceEntry(1), start)
	require.Positive(t, ForgetNonces([]*Region{r}, start+nonceLifetime-1, 1<<20))
	require.True(t, r.remembers(1))
	require.Zero(t, ForgetNonces([]*Region{r}, start+nonceLifetime, 1<<20))
	require.False(t, r.remembers(1))
}

func TestInheritedNoncesOutlastAShortageForAMinute(t *testing.T) {
	g, _, _ := incrementOnce(t)
	g.reopen()
	for _, step := range []int64{nonceGrace - 1, 1} {
		require.True(t, g.region.remembers(nonceKey(1, 2)))
		ForgetNonces([]*Region{g.region}, g.now.Add(step), 0)
	}
	require.False(t, g.region.remembers(nonceKey(1, 2)))

	first := g.assignment.Nonces[0]
	require.NoError(t, g.apply(&g.session, &Write{NonceGroup: 1, Nonce: 3, Mutations: []Mutation{
		newMutation(Increment, "r", newCell("r", "f:n", cell.Latest, cell.Put, long(5))),
	}}))
	g.flush()
	require.Len(t, g.assignment.Nonces, 1)
	require.NotEqual(t, first, g.assignment.Nonces[0], "a file of forgotten nonces is not read again")
}
