package rest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/gateway"
	"github.com/minkedb/minke/internal/gateway/gatewaytest"
	"github.com/minkedb/minke/minketest"
)

// A bed is a server with the table t, whose families f and g keep three versions.
type bed struct {
	testing.TB
	zooKeeper string
	client    *client.Client
}

func newBed(t testing.TB) *bed {
	b := &bed{TB: t, zooKeeper: minketest.Start(t).ZooKeeper}
	var err error
	b.client, err = client.Connect(t.Context(), client.Config{ZooKeeper: []string{b.zooKeeper}})
	require.NoError(t, err)
	t.Cleanup(b.client.Close)
	three := map[string]string{"VERSIONS": "3"}
	table := client.Table{Name: "t", Families: []client.Family{{Name: "f", Attributes: three}, {Name: "g", Attributes: three}}}
	require.NoError(t, b.client.CreateTable(t.Context(), table, []byte("r0020")))
	return b
}

// fill writes rows of six cells, and returns what describe makes of them.
func (b *bed) fill(rows, valueSize int) (cells []string) {
	var puts []client.Operation
	for i := range rows {
		put := client.Put{Row: fmt.Appendf(nil, "r%04d", i)}
		for _, name := range []string{"f:a", "f:b", "g:"} {
			for _, timestamp := range []int64{2, 1} {
				column := gateway.SplitColumn([]byte(name))
				put.Values = append(put.Values, client.Value{Family: column.Family, Qualifier: column.Qualifier, Timestamp: &timestamp, Value: make([]byte, valueSize)})
				cells = append(cells, fmt.Sprintf("%s %s %d", put.Row, name, timestamp))
			}
		}
		puts = append(puts, put)
	}
	_, err := b.client.Batch(b.Context(), "t", puts...)
	require.NoError(b, err)
	return cells
}

type door struct {
	testing.TB
	address string
	stop    func()
}

func (b *bed) gateway(site map[string]string) door {
	address, stop := gatewaytest.Start(b, gateway.REST, Configure, b.zooKeeper, site)
	// A connection that has been opened and never used would delay the stop by seconds.
	b.Cleanup(http.DefaultClient.CloseIdleConnections)
	return door{b, address, stop}
}

type reply struct {
	*http.Response
	body string
}

// open sends and accepts JSON, unless the headers, as "Name: value", say otherwise.
func (d door) open(method, path, body string, headers ...string) *http.Response {
	d.Helper()
	r, err := http.NewRequestWithContext(d.Context(), method, "http://"+d.address+path, strings.NewReader(body))
	require.NoError(d, err)
	for _, header := range append([]string{"Accept: application/json", "Content-Type: application/json"}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	require.NoError(d, err)
	d.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (d door) do(method, path, body string, headers ...string) reply {
	d.Helper()
	response := d.open(method, path, body, headers...)
	data, err := io.ReadAll(response.Body)
	require.NoError(d, err)
	return reply{response, string(data)}
}

func (d door) expect(status int, method, path, body string, headers ...string) reply {
	d.Helper()
	r := d.do(method, path, body, headers...)
	require.Equal(d, status, r.StatusCode, "%s %s: %.500s", method, path, r.body)
	return r
}

// scanner returns the path of a new one.
func (d door) scanner(form string) string {
	d.Helper()
	return strings.TrimPrefix(d.expect(201, "PUT", "/t/scanner", form).Header.Get("Location"), "http://"+d.address)
}

// page returns nil at the end.
func (d door) page(path string) []string {
	d.Helper()
	r := d.do("GET", path, "")
	if r.StatusCode == http.StatusNoContent {
		return nil
	}
	require.Equal(d, 200, r.StatusCode, r.body)
	return describe(d, r.body)
}

func describe(t testing.TB, body string) (cells []string) {
	var set cellSetModel
	require.NoError(t, json.Unmarshal([]byte(body), &set))
	for _, row := range set.Rows {
		for _, cell := range row.Cells {
			cells = append(cells, fmt.Sprintf("%s %s %d", row.Key, cell.Column, *cell.Timestamp))
		}
	}
	return cells
}
