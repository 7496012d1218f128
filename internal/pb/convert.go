package pb

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/schema"
)

const magic = "PBUF"

// Magic encodes a message behind the prefix "PBUF", as HBase stores it in znodes,
// hbase:meta and files.
func Magic(m proto.Message) []byte {
	// Encoding a proto2 message can fail only on the check of required fields.
	data, _ := proto.MarshalOptions{AllowPartial: true}.MarshalAppend([]byte(magic), m)
	return data
}

// ParseMagic reverses Magic.
func ParseMagic(data []byte, m proto.Message) error {
	data, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok {
		return errors.New("the message does not start with " + magic)
	}
	return proto.Unmarshal(data, m)
}

// FromTableName returns the name's message.
func FromTableName(n schema.TableName) *TableName {
	return &TableName{Namespace: []byte(n.Namespace), Qualifier: []byte(n.Qualifier)}
}

// Schema returns the name. An empty namespace is the default one.
func (x *TableName) Schema() schema.TableName {
	n := schema.TableName{Namespace: string(x.GetNamespace()), Qualifier: string(x.GetQualifier())}
	if n.Namespace == "" {
		n.Namespace = schema.DefaultNamespace
	}
	return n
}

// FromTable returns the table's message.
func FromTable(t *schema.Table) *TableSchema {
	x := &TableSchema{
		TableName: FromTableName(t.Name), Attributes: fromAttributes(t.Attributes), Configuration: FromConfiguration(t.Configuration),
	}
	for _, f := range t.Families {
		x.ColumnFamilies = append(x.ColumnFamilies, FromFamily(f))
	}
	return x
}

// Schema returns the table. An error names the setting that it could not read.
func (x *TableSchema) Schema() (*schema.Table, error) {
	var families []*schema.Family
	for _, message := range x.GetColumnFamilies() {
		f, err := message.Schema()
		if err != nil {
			return nil, err
		}
		families = append(families, f)
	}
	return schema.NewTable(x.GetTableName().Schema(), x.Settings(), families)
}

// Settings returns the table's attributes and configuration, unchecked.
func (x *TableSchema) Settings() schema.Descriptor {
	return descriptor(x.GetAttributes(), x.GetConfiguration())
}

// FromFamily returns the family's message.
func FromFamily(f *schema.Family) *ColumnFamilySchema {
	return &ColumnFamilySchema{Name: f.Name, Attributes: fromAttributes(f.Attributes), Configuration: FromConfiguration(f.Configuration)}
}

// Schema returns the family. An error names the setting that it could not read.
func (x *ColumnFamilySchema) Schema() (*schema.Family, error) {
	return schema.NewFamily(x.GetName(), x.Settings())
}

// Settings returns the family's attributes and configuration, unchecked.
func (x *ColumnFamilySchema) Settings() schema.Descriptor {
	return descriptor(x.GetAttributes(), x.GetConfiguration())
}

func descriptor(attributes []*BytesBytesPair, configuration []*NameStringPair) schema.Descriptor {
	d := schema.Descriptor{Attributes: map[string]string{}, Configuration: Configuration(configuration)}
	for _, pair := range attributes {
		d.Attributes[string(pair.GetFirst())] = string(pair.GetSecond())
	}
	return d
}

func fromAttributes(values map[string]string) []*BytesBytesPair {
	var pairs []*BytesBytesPair
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, &BytesBytesPair{First: []byte(key), Second: []byte(values[key])})
	}
	return pairs
}

// FromConfiguration returns a map's pairs.
func FromConfiguration(values map[string]string) []*NameStringPair {
	var pairs []*NameStringPair
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, &NameStringPair{Name: new(key), Value: new(values[key])})
	}
	return pairs
}

// Configuration returns the map that pairs stand for. Of equal names the last wins.
func Configuration(pairs []*NameStringPair) map[string]string {
	values := map[string]string{}
	for _, pair := range pairs {
		values[pair.GetName()] = pair.GetValue()
	}
	return values
}

// FromRegion returns the message of an online region, with every field present as in HBase's.
func FromRegion(r schema.Region) *RegionInfo {
	return &RegionInfo{
		RegionId: new(uint64(r.ID)), TableName: FromTableName(r.Table),
		StartKey: Present(r.Start), EndKey: Present(r.End),
		Offline: new(false), Split: new(false), ReplicaId: new(int32(0)),
	}
}

// Schema returns the region.
func (x *RegionInfo) Schema() schema.Region {
	return schema.Region{Table: x.GetTableName().Schema(), Start: x.GetStartKey(), End: x.GetEndKey(), ID: int64(x.GetRegionId())}
}

// Present returns data, or an empty slice for nil, which would leave its field out.
func Present(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// FromRegionName returns the specifier of a region's full name.
func FromRegionName(name string) *RegionSpecifier {
	return &RegionSpecifier{Type: RegionSpecifier_REGION_NAME.Enum(), Value: []byte(name)}
}

// FromServerName returns the name's message.
func FromServerName(n cluster.ServerName) *ServerName {
	return &ServerName{HostName: new(n.Host), Port: new(uint32(n.Port)), StartCode: new(uint64(n.StartCode))}
}

// Schema returns the name.
func (x *ServerName) Schema() cluster.ServerName {
	return cluster.ServerName{Host: x.GetHostName(), Port: int(x.GetPort()), StartCode: int64(x.GetStartCode())}
}

// FromSnapshot describes a snapshot as HBase does, in the version of its layout that has one manifest.
func FromSnapshot(s cluster.Snapshot) *SnapshotDescription {
	d := &SnapshotDescription{
		Name: &s.Name, Table: new(s.Table.Name.String()), CreationTime: &s.CreatedAt, Ttl: &s.TTL,
		Type: SnapshotDescription_Type(s.Kind).Enum(), Version: new(int32(2)),
	}
	if s.Owner != "" {
		d.Owner = &s.Owner
	}
	return d
}
