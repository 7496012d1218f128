package thrift

import (
	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/gateway"
)

// methodsOfOne lists the service "Hbase".
func methodsOfOne() map[string]method {
	var (
		table, row = tableParam, rowParam
		rows       = param{"rows", func(c *call) { c.rows = c.in.Strings() }}
		column     = param{"column", func(c *call) { c.named = gateway.SplitColumn(c.in.Bytes()) }}
		columns    = param{"", (*call).readColumnNames}
		attributes = param{"", func(c *call) { c.scan.Attributes = c.readAttributes() }}
		versions   = param{"numVersions", func(c *call) { c.scan.Versions = c.readVersions() }}
		// A read's timestamp is the first that it leaves out, and a write's the one that it has.
		before     = param{"timestamp", func(c *call) { c.scan.TimeRange = client.Between(0, c.in.I64()) }}
		at         = param{"timestamp", func(c *call) { c.timestamp = new(c.in.I64()) }}
		mutations  = param{"mutations", func(c *call) { c.addMutations(c.readMutations()) }}
		rowBatches = param{"rowBatches", (*call).readRowBatches}
		start      = param{"", func(c *call) { c.scan.Start = c.in.Bytes() }}
		stop       = param{"", func(c *call) { c.scan.Stop = c.in.Bytes() }}
		prefix     = param{"", func(c *call) { c.scan.Start = c.in.Bytes(); c.scan.Stop = client.PrefixEnd(c.scan.Start) }}
		amount     = param{"value", func(c *call) { c.amount = c.in.I64() }}
		families   = param{"columnFamilies", (*call).readColumnDescriptors}
		increments = param{"increments", func(c *call) {
			for range c.in.List {
				c.readCounter()
			}
		}}
	)
	const mutates = writes | illegalArgument
	return map[string]method{
		"get":      {[]param{table, row, column, attributes}, getCells, 0},
		"getVer":   {[]param{table, row, column, versions, attributes}, getCells, 0},
		"getVerTs": {[]param{table, row, column, before, versions, attributes}, getCells, 0},

		"getRow":               {[]param{table, row, attributes}, getRow, 0},
		"getRowTs":             {[]param{table, row, before, attributes}, getRow, 0},
		"getRowWithColumns":    {[]param{table, row, columns, attributes}, getRow, 0},
		"getRowWithColumnsTs":  {[]param{table, row, columns, before, attributes}, getRow, 0},
		"getRows":              {[]param{table, rows, attributes}, getRows, 0},
		"getRowsTs":            {[]param{table, rows, before, attributes}, getRows, 0},
		"getRowsWithColumns":   {[]param{table, rows, columns, attributes}, getRows, 0},
		"getRowsWithColumnsTs": {[]param{table, rows, columns, before, attributes}, getRows, 0},

		"mutateRow":      {[]param{table, row, mutations, attributes}, mutateOneRow, mutates},
		"mutateRowTs":    {[]param{table, row, mutations, at, attributes}, mutateOneRow, mutates},
		"mutateRows":     {[]param{table, rowBatches, attributes}, mutateRows, mutates},
		"mutateRowsTs":   {[]param{table, rowBatches, at, attributes}, mutateRows, mutates},
		"deleteAll":      {[]param{table, row, column, attributes}, deleteColumn, writes},
		"deleteAllTs":    {[]param{table, row, column, at, attributes}, deleteColumn, writes},
		"deleteAllRow":   {[]param{table, row, attributes}, deleteRow, writes},
		"deleteAllRowTs": {[]param{table, row, at, attributes}, deleteRow, writes},

		"atomicIncrement": {[]param{table, row, column, amount}, atomicIncrement, mutates},
		"increment":       {[]param{{"increment", (*call).readCounter}}, incrementCounters, writes},
		"incrementRows":   {[]param{increments}, incrementCounters, writes},
		"append":          {[]param{{"append", (*call).readAppendOfOne}}, appendCells, writes},
		"checkAndPut":     {[]param{table, row, column, {}, expectedParam, {"mput", (*call).readOnlyPut}, attributes}, checkAndPutColumn, mutates},

		"scannerOpen":           {[]param{table, start, columns, attributes}, openScanner, 0},
		"scannerOpenTs":         {[]param{table, start, columns, before, attributes}, openScanner, 0},
		"scannerOpenWithPrefix": {[]param{table, prefix, columns, attributes}, openScanner, 0},
		"scannerOpenWithStop":   {[]param{table, start, stop, columns, attributes}, openScannerWithStop, 0},
		"scannerOpenWithStopTs": {[]param{table, start, stop, columns, before, attributes}, openScannerWithStop, 0},
		"scannerOpenWithScan":   {[]param{table, {"scan", (*call).readScanOfOne}, attributes}, openScannerWithStop, 0},
		"scannerGet":            {[]param{scannerParam}, func(c *call) error { c.count = 1; return scannerGetList(c) }, illegalArgument},
		"scannerGetList":        {[]param{scannerParam, countParam}, scannerGetList, illegalArgument},
		"scannerClose":          {[]param{scannerParam}, scannerClose, illegalArgument},

		"createTable":                     {[]param{table, families}, createTableOfOne, mutates | alreadyExists},
		"deleteTable":                     {[]param{table}, deleteTable, writes},
		"enableTable":                     {[]param{table}, enableTable, writes},
		"disableTable":                    {[]param{table}, disableTable, writes},
		"isTableEnabled":                  {[]param{table}, isTable(client.Enabled), 0},
		"compact":                         {[]param{table}, compact(client.Compaction{}), writes},
		"majorCompact":                    {[]param{table}, compact(client.Compaction{Major: true}), writes},
		"getTableNames":                   {nil, getTableNames, 0},
		"getTableNamesWithIsTableEnabled": {nil, getTableNamesWithStates, 0},
		"getColumnDescriptors":            {[]param{table}, getColumnDescriptors, 0},
		"getTableRegions":                 {[]param{table}, getTableRegions, 0},
		"getRegionInfo":                   {[]param{row}, getRegionInfo, 0},
		"getThriftServerType":             {nil, serverType(1), noExceptions},
		"getClusterId":                    {nil, getClusterID, noExceptions},
	}
}
