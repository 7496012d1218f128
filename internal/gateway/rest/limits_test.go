package rest

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestIdleConnectionsGiveWay(t *testing.T) {
	d := newBed(t).gateway(map[string]string{"minke.gateway.connections.max": "1"})
	idle, err := net.Dial("tcp", d.address)
	require.NoError(t, err)
	d.expect(200, "GET", "/version", "")
	require.NoError(t, idle.SetReadDeadline(time.Now().Add(30*time.Second)))
	_, err = idle.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, idle.Close())
}

func TestLoopbackIsToldByTheAddressNotItsSpelling(t *testing.T) {
	d := newBed(t).gateway(map[string]string{"hbase.rest.host": "LocalHost"})
	d.expect(403, "GET", "/version", "", "Host: site.example")
}

func TestAFloodOfValuesIsRefusedUndecoded(t *testing.T) {
	for format, body := range map[media]string{
		jsonText: `{"Row":[` + strings.Repeat("0,", 3*maxParts+1), xmlText: "<CellSet" + strings.Repeat(` a=""`, 2*maxParts+1),
	} {
		require.ErrorIs(t, new(cellSet).read(format, []byte(body)), errTooManyParts)
	}
	_, _, err := parseFilter(`{"filters":[` + strings.Repeat("0,", maxFilterValues))
	require.Equal(t, http.StatusRequestEntityTooLarge, statusOf(err))
}

func TestXMLRefusesUnknownNames(t *testing.T) {
	for body, into := range map[string]form{
		`<CellSet><row key="cg=="/></CellSet>`:                     new(cellSetModel),
		`<CellSet><Row Key="cg=="/></CellSet>`:                     new(cellSetModel),
		`<CellSet><Row><Cell time="5"/></Row></CellSet>`:           new(cellSetModel),
		`<CellSet><Row><Cell><value/></Cell></Row></CellSet>`:      new(cellSetModel),
		`<Scanner endrow="cg=="/>`:                                 new(scannerForm),
		`<Scanner><Filter/></Scanner>`:                             new(scannerForm),
		`<TableSchema><columnSchema name="f"/></TableSchema>`:      new(tableModel),
		`<NamespaceProperties><Properties/></NamespaceProperties>`: new(namespaceModel),
	} {
		require.ErrorContains(t, decode(xmlText, []byte(body), into), "unknown", body)
	}
	var table tableModel
	require.NoError(t, decode(xmlText, []byte(`<TableSchema name="t" ANY="1"><ColumnSchema name="f" ANY="2"/></TableSchema>`), &table))
	require.Len(t, table.families, 1)
	var namespace namespaceModel
	require.NoError(t, decode(xmlText, []byte(`<NamespaceProperties><properties><entry><key>k</key><value>v</value></entry></properties></NamespaceProperties>`), &namespace))
	require.Equal(t, attributes{"k": "v"}, namespace.Properties)
	var f scannerForm
	require.NoError(t, decode(xmlText, []byte(`<Scanner xmlns="ModelSchema" xmlns:xsi="urn:x" xsi:schemaLocation="y" batch="1" cacheBlocks="false"
		caching="2" startRow="" endRow="cg==" startTime="0" endTime="9" maxVersions="3" limit="-1" includeStartRow="true" includeStopRow="false">
		<column>Zg==</column><filter>{}</filter><labels>a</labels></Scanner>`), &f))
	require.Equal(t, blob("r"), f.EndRow)
}

type watchedRecorder struct {
	*httptest.ResponseRecorder
	deadlines int
}

func (w *watchedRecorder) SetWriteDeadline(time.Time) error {
	w.deadlines++
	return nil
}

func TestEachMegabyteOfAReplyHasADeadline(t *testing.T) {
	w := &watchedRecorder{ResponseRecorder: httptest.NewRecorder()}
	c := &call{w: w, r: new(http.Request), buffers: buffers{out: make([]byte, 3<<20)}}
	require.NoError(t, c.finish())
	require.Equal(t, []int{3, 3 << 20}, []int{w.deadlines, w.Body.Len()})
}
