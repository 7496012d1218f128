package feedhttp

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
)

func TestEachKindOfChangeHasItsLine(t *testing.T) {
	value := client.Cell{Family: []byte("f"), Qualifier: []byte("q"), Timestamp: 5, Type: client.TypePut, Value: []byte("\"<\x00")}
	var out strings.Builder
	require.NoError(t, WriteBatch(&out, client.ChangeBatch{Cursor: "c1x", CaughtUp: true, Changes: []client.Change{
		{Kind: client.ChangePut, Row: []byte("r"), Cells: []client.Cell{value, value}, TTL: time.Second, Present: true, Loaded: true},
		{Kind: client.ChangeDelete, Row: []byte("r"), Stop: []byte("r\x00"), Purged: true},
		{Kind: client.ChangeDrop, Stop: []byte("s")},
	}}))
	const member = `{"family":"f","qualifier":"q","timestamp":5,"type":"Put","value":"\"<\\x00"}`
	require.Equal(t, `{"op":"put","row":"r","cells":[`+member+`,`+member+`],"ttl":1000,"present":true,"loaded":true}
{"op":"delete","row":"r","purged":true}
{"op":"drop","start":"","stop":"s"}
{"op":"cursor","cursor":"c1x","caught_up":true}
`, out.String())
}

func TestALongBatchHasEachChangeOnce(t *testing.T) {
	batch := client.ChangeBatch{Cursor: "c1x", Changes: make([]client.Change, writeSize)}
	var out strings.Builder
	require.NoError(t, WriteBatch(&out, batch))
	require.Equal(t, len(batch.Changes)+1, strings.Count(out.String(), "\n"))
}
