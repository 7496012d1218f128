package regionserver

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/schema"
)

func TestEndedEpochsAreBoundedAndNeverComeBack(t *testing.T) {
	const regions = 5 * endedRegions
	var ended endedEpochs
	for i := range regions {
		require.True(t, ended.add(strconv.Itoa(i), uint64(i+1)))
	}
	require.LessOrEqual(t, len(ended.current)+len(ended.older), 2*endedRegions)
	for i := 0; i < regions; i += 1001 {
		require.True(t, ended.has(strconv.Itoa(i), uint64(i+1)))
		require.False(t, ended.has(strconv.Itoa(i), regions+1))
	}
}

func TestOnlyRowsOnTheirWayAreWaitedFor(t *testing.T) {
	r, table := newRoutes("here"), schema.ParseTableName("t")
	open := func(start, end string) *hosted {
		info := schema.Region{Table: table, Start: []byte(start), End: []byte(end), ID: int64(end[0])}
		h := &hosted{Region: region.OpenSystem(&region.Host{}, &cluster.SystemTable{Region: info, Table: &schema.Table{}})}
		r.add(h, cluster.ServerName{})
		return h
	}
	parent := open("b", "m")
	// Each row gives s if it is served, w if it is waited for and - if it is refused.
	outcomes := func(below bool) (text string) {
		for _, row := range []string{"a", "b", "f", "m", ""} {
			switch found, wait, _, _ := r.look(parent.Info(), []byte(row), below); {
			case found != nil:
				text += "s"
			case wait > 0:
				text += "w"
			default:
				text += "-"
			}
		}
		return text
	}
	r.suspend(parent, nil)
	require.Equal(t, "-ww-- --ww-", outcomes(false)+" "+outcomes(true))
	left, right := open("b", "f"), open("f", "m")
	r.suspend(left, nil)
	require.Equal(t, "-ws-- --ws-", outcomes(false)+" "+outcomes(true))
	r.moved(left.Info().Encoded(), cluster.ServerName{Host: "there"}, 1)
	require.Equal(t, "--s-- ---s-", outcomes(false)+" "+outcomes(true))

	later := time.Now().Add(2 * formerFor)
	r.forgetOld(later)
	_, _, err := r.Resolve([]byte(left.Info().Name()))
	require.ErrorIs(t, err, exception.NotServingRegion)
	require.Equal(t, []*former{r.former[parent.Info().Name()]}, r.tables[table].former, "its clients are still served")
	r.suspend(right, nil)
	r.release(right.Info().Encoded(), 0)
	require.Equal(t, "-----", outcomes(false))
	r.forgetOld(later)
	require.Empty(t, r.former)
	require.Empty(t, r.tables)
}
