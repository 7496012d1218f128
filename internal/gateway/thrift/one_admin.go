package thrift

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/gateway"
	"github.com/minkedb/minke/internal/gateway/thrift/codec"
)

func (c *call) readColumnDescriptors() {
	seen := map[string]bool{}
	for range c.in.List {
		f := c.readColumnDescriptor()
		if seen[f.Name] {
			c.refuse("the family %.200q is given twice", f.Name)
		}
		seen[f.Name], c.descriptor.Families = true, append(c.descriptor.Families, f)
	}
}

func (c *call) readColumnDescriptor() client.Family {
	r := &c.in
	// These defaults are the service's, not HBase's own.
	f := client.Family{Attributes: map[string]string{
		maxVersions.key: "3", compression.key: "NONE", inMemory.key: "false", bloomFilter.key: "NONE", blockCache.key: "false", timeToLive.key: timeToLive.fallback,
	}}
	choose := func(s setting) {
		name := strings.ToUpper(r.Text())
		if f.Attributes[s.key] = name; !slices.Contains(s.names, name) {
			c.refuse("%s is %.100q, not one of %s", s.key, name, strings.Join(s.names, ", "))
		}
	}
	for id := range r.Fields {
		switch id {
		case 1:
			f.Name = string(gateway.SplitColumn(r.Bytes()).Family)
		case 2:
			f.Attributes[maxVersions.key] = strconv.Itoa(c.readVersions())
		case 3:
			choose(compression)
		case 4:
			f.Attributes[inMemory.key] = strconv.FormatBool(r.Bool())
		case 5:
			choose(bloomFilter)
		case 8:
			f.Attributes[blockCache.key] = strconv.FormatBool(r.Bool())
		case 9:
			if seconds := r.I32(); seconds > 0 && seconds < math.MaxInt32 {
				f.Attributes[timeToLive.key] = strconv.Itoa(seconds)
			}
		}
	}
	if f.Name == "" {
		c.refuse("column name is empty")
	}
	return f
}

func createTableOfOne(c *call) error {
	c.descriptor.Name = c.table
	return c.client.CreateTable(c.ctx, c.descriptor)
}

func getColumnDescriptors(c *call) error {
	table, err := c.client.DescribeTable(c.ctx, c.table)
	w := &c.out
	w.Map(0, codec.Struct, len(table.Families))
	for _, f := range table.Families {
		w.Text(codec.Item, f.Name+":")
		w.Struct(codec.Item)
		w.Text(1, f.Name+":")
		w.I32(2, maxVersions.number(f.Attributes))
		w.Text(3, compression.text(f.Attributes))
		w.Bool(4, inMemory.flag(f.Attributes))
		w.Text(5, bloomFilter.text(f.Attributes))
		w.I32(6, 0) // the sizes of a bloom filter, which HBase has not used for many years
		w.I32(7, 0)
		w.Bool(8, blockCache.flag(f.Attributes))
		w.I32(9, timeToLive.number(f.Attributes))
		w.End()
	}
	return err
}

func (c *call) writeNames(names []string, err error) error {
	c.out.List(0, codec.String, len(names))
	for _, name := range names {
		c.out.Text(codec.Item, name)
	}
	return err
}

func getTableNames(c *call) error {
	return c.writeNames(c.client.FindTables(c.ctx, client.TableSearch{}))
}

func getTableNamesWithStates(c *call) error {
	names, err := c.client.ListTables(c.ctx)
	c.out.Map(0, codec.Bool, len(names))
	for _, name := range names {
		state, err := c.client.TableState(c.ctx, name)
		if err != nil && !errors.Is(err, client.ErrTableNotFound) {
			return err
		}
		c.out.Text(codec.Item, name)
		c.out.Bool(codec.Item, err == nil && state == client.Enabled)
	}
	return err
}

func writeRegionInfo(w *codec.Writer, id int16, r client.Region) {
	host, port := hostAndPort(r)
	w.Struct(id)
	w.Bytes(1, r.Start)
	w.Bytes(2, r.End)
	w.I64(3, r.ID)
	w.Bytes(4, r.Name)
	w.I8(5, 1) // a version that never changes
	w.Text(6, host)
	w.I32(7, port)
	w.End()
}

func getTableRegions(c *call) error {
	regions, err := c.client.Regions(c.ctx, c.table)
	if err != nil && !errors.Is(err, client.ErrTableNotFound) { // for which HBase lists none
		return err
	}
	c.out.List(0, codec.Struct, len(regions))
	for _, r := range regions {
		writeRegionInfo(&c.out, codec.Item, r)
	}
	return nil
}

func getRegionInfo(c *call) error {
	region, err := c.client.RegionUpTo(c.ctx, c.row)
	writeRegionInfo(&c.out, 0, region)
	return err
}

// compact takes the name of a region, whole or encoded, or of a table.
func compact(how client.Compaction) func(*call) error {
	return func(c *call) error {
		region, err := c.client.FindRegion(c.ctx, c.table)
		if errors.Is(err, client.ErrRegionNotFound) && !strings.Contains(c.table, ",") {
			return c.client.StartCompaction(c.ctx, c.table, how)
		}
		if err != nil {
			return err
		}
		return c.client.StartRegionCompaction(c.ctx, region, how)
	}
}
