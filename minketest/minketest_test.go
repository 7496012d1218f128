package minketest_test

import (
	"fmt"
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/minketest"
)

func TestServersAreApartAndEndWithTheirTest(t *testing.T) {
	var first, second *minketest.Server
	t.Run("both take a table of one name", func(t *testing.T) {
		first, second = minketest.Start(t), minketest.Start(t)
		for _, config := range []client.Config{{ZooKeeper: []string{first.ZooKeeper}}, {Registry: []string{second.Address}}} {
			c, err := client.Connect(t.Context(), config)
			require.NoError(t, err)
			require.NoError(t, c.CreateTable(t.Context(), client.Table{Name: "t", Families: []client.Family{{Name: "f"}}}))
			c.Close()
		}
	})
	for _, address := range []string{first.Address, first.ZooKeeper, second.Address, second.ZooKeeper} {
		listener, err := net.Listen("tcp", address)
		require.NoError(t, err, "the port is still held")
		require.NoError(t, listener.Close())
	}
}

// A fatality is a test that hands over the message that ends it.
type fatality struct {
	testing.TB
	message chan string
}

func (f fatality) Fatalf(format string, args ...any) {
	f.message <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestBadSettingEndsTheTest(t *testing.T) {
	for setting, want := range map[string]string{"no-value": `"no-value" is not key=value`, "minke.memory=1k": "minke.memory"} {
		f := fatality{t, make(chan string, 1)}
		go func() {
			defer close(f.message)
			minketest.Start(f, setting)
		}()
		require.Contains(t, <-f.message, want)
	}
}
