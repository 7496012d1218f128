package gateway

import (
	"bytes"

	"github.com/minkedb/minke/client"
)

// SplitColumn reads "family:qualifier". Without the colon it is the whole family, and the qualifier is nil.
func SplitColumn(name []byte) client.Column {
	family, qualifier, _ := bytes.Cut(name, []byte{':'})
	return client.Column{Family: family, Qualifier: qualifier}
}

// Marker returns what deletes a whole family, or a column in the given way.
func Marker(column client.Column, ofColumn client.CellType, timestamp *int64) client.Marker {
	if column.Qualifier == nil {
		ofColumn = client.TypeDeleteFamily
	}
	return client.Marker{Type: ofColumn, Family: column.Family, Qualifier: column.Qualifier, Timestamp: timestamp}
}
