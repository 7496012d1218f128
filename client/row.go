package client

import (
	"errors"
	"slices"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/pb"
)

// A CellType tells a value from the kinds of delete marker. It prints as HBase's name for it.
type CellType = cell.Type

// The types of cell. Only a raw scan returns markers.
const (
	// TypePut is a value.
	TypePut = cell.Put
	// TypeDelete masks the one version of a column that has its timestamp.
	TypeDelete = cell.Delete
	// TypeDeleteColumn masks a column's versions up to its timestamp.
	TypeDeleteColumn = cell.DeleteColumn
	// TypeDeleteFamily masks a family's cells up to its timestamp.
	TypeDeleteFamily = cell.DeleteFamily
	// TypeDeleteFamilyVersion masks those of a family's cells that have its timestamp.
	TypeDeleteFamilyVersion = cell.DeleteFamilyVersion
)

// A Cell is one version of one column, or a delete marker.
type Cell struct {
	Family, Qualifier []byte
	// Timestamp is in milliseconds.
	Timestamp int64
	Type      CellType
	Value     []byte
}

// A Row is what was read of a row. One that was not found is the zero Row.
type Row struct {
	Key []byte
	// Cells are sorted by family and qualifier, then newest first.
	Cells []Cell
	// Partial says that the scan's next Row may hold more cells of the same key.
	Partial bool
}

// Value returns a column's newest value, or nil if the row has none.
func (r Row) Value(family, qualifier string) []byte {
	for _, c := range r.Cells {
		if c.Type == TypePut && string(c.Qualifier) == qualifier && string(c.Family) == family {
			return c.Value
		}
	}
	return nil
}

// takeRow takes a row of count cells off the front of a reply's cell block.
func takeRow(block *cell.List, count int) (row Row, err error) {
	for range count {
		if len(*block) == 0 {
			return Row{}, errors.New("a reply counts more cells than it holds")
		}
		c := cell.At(*block)
		*block = (*block)[len(c):]
		// Clipped, so that a caller's append cannot write over the next cell.
		row.Key = slices.Clip(c.Row())
		row.Cells = append(row.Cells, Cell{slices.Clip(c.Family()), slices.Clip(c.Qualifier()), c.Timestamp(), c.Type(), slices.Clip(c.Value())})
	}
	return row, nil
}

// takeResult reads a result whose cells are inline or at the front of the cell block.
func takeResult(block *cell.List, result *pb.Result) (Row, error) {
	row, err := takeRow(block, int(result.GetAssociatedCellCount()))
	for _, c := range result.GetCell() {
		row.Key = c.Row
		row.Cells = append(row.Cells, Cell{c.Family, c.Qualifier, int64(c.GetTimestamp()), CellType(c.GetCellType()), pb.Present(c.Value)})
	}
	return row, err
}
