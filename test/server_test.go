//go:build outside

package test

import (
	"flag"
	"testing"

	"github.com/minkedb/minke/internal/hbasetest"
)

var onHBase = flag.Bool("on-hbase", false, "give the clients real HBase in place of Minke, to check the tests themselves")

// startServer starts the server under test, with settings of the form key=value.
func startServer(t *testing.T, settings ...string) *hbasetest.Server {
	t.Helper()
	if *onHBase {
		return hbasetest.StartHBase(t, settings...)
	}
	return hbasetest.StartMinke(t, settings...)
}
