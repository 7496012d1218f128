package migrate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cluster"
)

func TestComparisonNamesTheRowThatDiffers(t *testing.T) {
	w := start(t)
	compare := func(a, b string) (Tally, error) {
		c := comparison{side{w.Client, a}, side{w.Client, b}, []time.Duration{0}}
		return c.run(t.Context(), []cluster.RowRange{{End: rowOf(5)}, {Start: rowOf(5)}}, func(int, int) {})
	}
	w.create("t")
	w.put("t", 1, 9, "v")
	w.snapshot("t", "s")
	same, err := compare("t", "t")
	require.NoError(t, err)
	require.Equal(t, []int64{8, 8}, []int64{same.Rows, same.Cells})
	_, err = compare("t", "missing")
	require.ErrorIs(t, err, client.ErrTableNotFound)

	older := client.Value{Family: []byte("a"), Qualifier: []byte("p"), Timestamp: new(int64(1)), Value: []byte("v")}
	for row, change := range map[string]func(table string){
		"r00": func(table string) { w.put(table, 0, 1, "v") },
		"r03": func(table string) { w.put(table, 3, 4, "w") },
		"r06": func(table string) {
			require.NoError(t, w.Put(t.Context(), table, client.Put{Row: rowOf(6), Values: []client.Value{older}}))
		},
		"r09": func(table string) { w.put(table, 9, 10, "v") },
	} {
		require.NoError(t, w.CloneSnapshot(t.Context(), "s", row))
		change(row)
		for _, pair := range [][2]string{{"t", row}, {row, "t"}} {
			_, err := compare(pair[0], pair[1])
			require.ErrorIs(t, err, ErrDiffers)
			require.ErrorContains(t, err, "row '"+row+"'")
		}
	}
}
