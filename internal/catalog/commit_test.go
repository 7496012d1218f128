package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

func TestCommit(t *testing.T) {
	table, e := newTable(t, "t"), Edit{State: newState()}
	info := schema.Region{Table: table.Name}
	e.PutTable(Table{Schema: table})
	e.PutRegion(Region{Info: info, State: Open, Epoch: 7})
	region := func() *Region { return e.Region(info.Encoded()) }
	commit := func(epoch, number uint64, replaced, added string) error {
		store := cluster.StoreEdit{Family: "f", Replaced: strings.Fields(replaced), FlushedSeq: 10 - number}
		for _, file := range strings.Fields(added) {
			store.Added = append(store.Added, cluster.Slice{File: file})
		}
		_, err := e.Commit(cluster.Edit{Region: info.Encoded(), Epoch: epoch, Number: number, Clock: 10 - int64(number), Stores: []cluster.StoreEdit{store}})
		return err
	}
	requireFiles := func(want string) {
		t.Helper()
		require.Equal(t, want, strings.Join(region().Files(), " "))
		for _, file := range strings.Fields("a b c d e n x") {
			require.Equal(t, strings.Contains(want, file), e.Lists(file), file)
		}
	}

	require.NoError(t, commit(7, 1, "", "a b c"))
	first := region()
	require.NoError(t, commit(7, 2, "", "d"))
	require.NoError(t, commit(7, 1, "", "a b c"), "a repeat")
	require.ErrorContains(t, commit(7, 4, "", "x"), "3 is due")
	require.ErrorContains(t, commit(7, 0, "", "x"), "3 is due")
	require.ErrorIs(t, commit(6, 3, "", "x"), cluster.ErrStale)
	require.ErrorIs(t, commit(8, 3, "", "x"), cluster.ErrStale)
	for _, replaced := range []string{"a c", "d e", "e", "b b"} {
		require.ErrorIs(t, commit(7, 3, replaced, "x"), cluster.ErrStale, replaced)
	}
	requireFiles("a b c d")
	require.NoError(t, commit(7, 3, "b c", "e"))
	require.NoError(t, commit(7, 4, "a", ""))
	requireFiles("e d")
	require.Equal(t, []string{"a", "b", "c"}, first.Files(), "older states stay as they were")
	require.EqualValues(t, 9, region().Clock)
	require.EqualValues(t, 9, region().Stores.Unpack()["f"].FlushedSeq)

	_, err := e.Commit(cluster.Edit{Region: info.Encoded(), Epoch: 7, Number: 5, Stores: []cluster.StoreEdit{{Family: "g"}}})
	require.ErrorContains(t, err, "no family")
	_, err = e.Commit(cluster.Edit{Region: info.Encoded(), Epoch: 7, Number: 5, Nonces: []cluster.NonceFile{{File: "n"}, {File: "x"}}})
	require.NoError(t, err)
	unlisted, err := e.Commit(cluster.Edit{Region: info.Encoded(), Epoch: 7, Number: 6, ExpiredNonces: []string{"x"}})
	require.NoError(t, err)
	require.Equal(t, []string{"x"}, unlisted)
	requireFiles("e d n")

	closed := *region()
	closed.State = Closed
	e.PutRegion(closed)
	require.ErrorIs(t, commit(7, 7, "", "x"), cluster.ErrStale)
	e.RemoveTable(table.Name)
	require.ErrorIs(t, commit(7, 7, "", "x"), cluster.ErrStale)
	require.False(t, e.Lists("e"))
}
