package master

import (
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

func TestMemberIsNeverRecovered(t *testing.T) {
	f := startFleet(t, 0, 2)
	table := f.create("t", everyRow()...)
	before := f.catalog.State().RegionsOf(table)
	f.keepRecovering(t.Context(), f.servers[0].name)
	require.Equal(t, before, f.catalog.State().RegionsOf(table))
	f.announce()
	require.Len(t, f.roster.all(), 2)
}

func TestRecoveryPassesOverAServerThatFailsAtIt(t *testing.T) {
	f := startFleet(t, 0, 2)
	_, err := f.switchBalancer(false)
	require.NoError(t, err)
	table := f.create("t", everyRow()...)
	f.add().refuse.Store("Recover") // being the emptiest, it is the first choice
	f.remove(f.servers[0])
	f.settle(table)
}

// dying is a server that runs a function between closing a region and saying so.
type dying struct {
	*server
	die func()
}

func (s dying) Close(name string, epoch uint64) error {
	defer s.die()
	return s.server.Close(name, epoch)
}

func (s dying) Suspend(name string, epoch uint64) error { return s.Close(name, epoch) }

func TestRequestDoesNotSucceedBeforeTheRecoveryThatItWaitsFor(t *testing.T) {
	for name, request := range map[string]func(*Master, schema.TableName) error{
		"disable": (*Master).DisableTable,
		"alter":   func(m *Master, table schema.TableName) error { return m.AddFamily(table, newFamily("h")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := startFleet(t, 0, 0)
			table, heir := schema.ParseTableName("t"), newServer(t, f.Master, cluster.ServerName{Host: "heir", StartCode: 1})
			heir.refuse.Store("Recover")
			victim := dying{newServer(t, f.Master, cluster.ServerName{Host: "victim", StartCode: 1}), func() {
				f.SetServers([]cluster.Server{heir})
				for f.catalog.State().RegionsOf(table)[0].State != catalog.Recovering {
					time.Sleep(time.Millisecond)
				}
			}}
			f.SetServers([]cluster.Server{victim})
			f.await("the server joins", f.roster.all()[victim.name].able)
			f.create("t")
			require.ErrorIs(t, request(f.Master, table), ErrUnfinished)
			heir.refuse.Store("")
			f.await("the request is carried out", func() bool { return !mustClose(f.catalog.State().Table(table)) })
		})
	}
}

func TestDrainWaitsForANewMasterToLearnItsServers(t *testing.T) {
	f := &fleet{world: open(t, vfs.NewMem())}
	f.patience, f.servers = time.Minute, []*server{f.server}
	var announced sync.WaitGroup
	announced.Go(func() {
		time.Sleep(20 * time.Millisecond)
		f.announce()
	})
	err := f.Drain([]cluster.ServerName{f.server.name}, false)
	announced.Wait()
	require.NoError(t, err)
}
