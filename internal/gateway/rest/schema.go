package rest

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/wire"
)

func showSchema(c *call) error {
	table, err := c.client.DescribeTable(c.ctx, c.name)
	if err != nil {
		return err
	}
	m := &tableModel{name: table.Name, attributes: attributes{"IS_META": "false"}}
	maps.Copy(m.attributes, table.Attributes)
	for _, f := range table.Families {
		// Java's client fills these in, so programs count on finding them.
		all := attributes{
			"BLOCKCACHE": "true", "BLOCKSIZE": "65536", "BLOOMFILTER": "ROW", "COMPRESSION": "NONE", "DATA_BLOCK_ENCODING": "NONE",
			"INDEX_BLOCK_ENCODING": "NONE", "IN_MEMORY": "false", "KEEP_DELETED_CELLS": "FALSE", "MIN_VERSIONS": "0",
			"REPLICATION_SCOPE": "0", "TTL": "2147483647", "VERSIONS": "1",
		}
		maps.Copy(all, f.Attributes)
		m.families = append(m.families, familyModel{f.Name, all})
	}
	return c.show(m)
}

// sentTable takes its name from the path, as in HBase.
func (c *call) sentTable() (client.Table, error) {
	var m tableModel
	if err := c.readForm(&m); err != nil {
		return client.Table{}, err
	}
	table := client.Table{Name: c.name, Attributes: m.attributes}
	for _, f := range m.families {
		table.Families = append(table.Families, client.Family{Name: f.name, Attributes: f.attributes})
	}
	return table, nil
}

// blame makes it the request's fault that the master has refused a name or a setting.
func blame(err error) error {
	if errors.Is(err, exception.DoNotRetry) {
		return badRequest("%v", err)
	}
	return err
}

// replaceSchema removes the families that are left out.
func replaceSchema(c *call) error {
	table, err := c.sentTable()
	if err != nil {
		return err
	}
	if _, err = c.client.TableState(c.ctx, c.name); errors.Is(err, client.ErrTableNotFound) {
		return c.createTable(table)
	} else if err != nil {
		return err
	} else if err := c.client.AlterTable(c.ctx, table); err != nil {
		return blame(err)
	}
	return c.created(c.path)
}

func (c *call) createTable(table client.Table) error {
	if err := c.client.CreateTable(c.ctx, table); errors.Is(err, client.ErrTableExists) {
		c.w.WriteHeader(http.StatusNotModified) // another request was quicker
		return nil
	} else if err != nil {
		return blame(err)
	}
	return c.created(c.path)
}

// updateSchema adds or replaces the families that are given.
func updateSchema(c *call) error {
	table, err := c.sentTable()
	if err != nil {
		return err
	}
	old, err := c.client.DescribeTable(c.ctx, c.name)
	if errors.Is(err, client.ErrTableNotFound) {
		return c.createTable(table)
	} else if err != nil {
		return err
	}
	merged := attributes{}
	maps.Copy(merged, old.Attributes)
	if maps.Copy(merged, table.Attributes); !maps.Equal(merged, old.Attributes) {
		old.Attributes = merged
		err = c.client.AlterTable(c.ctx, old)
	}
	// One by one, so that a family which another request adds meanwhile is not removed.
	for _, f := range table.Families {
		change := c.client.AddFamily
		if slices.ContainsFunc(old.Families, func(has client.Family) bool { return has.Name == f.Name }) {
			change = c.client.AlterFamily
		}
		if err == nil {
			err = change(c.ctx, c.name, f)
		}
	}
	return blame(err)
}

func deleteTable(c *call) error {
	if err := c.client.DisableTable(c.ctx, c.name); err != nil && !errors.Is(err, client.ErrTableDisabled) {
		return err
	}
	return c.client.DeleteTable(c.ctx, c.name)
}

func tableExists(c *call) error {
	_, err := c.client.TableState(c.ctx, c.name)
	c.w.Header()["Cache-Control"] = noCache
	return err
}

// In XML and JSON, attributes stand beside the name.
type (
	tableModel struct {
		name       string
		attributes attributes
		families   []familyModel
	}
	familyModel struct {
		name       string
		attributes attributes
	}
)

func (m *tableModel) String() string {
	families := make([]string, len(m.families))
	for i, f := range m.families {
		families[i] = fmt.Sprintf("{ NAME => '%s'%s }", f.name, f.attributes.text())
	}
	return fmt.Sprintf("{ NAME=> '%s'%s, COLUMNS => [ %s ] }", m.name, m.attributes.text(), strings.Join(families, ", "))
}

func (m *tableModel) MarshalJSON() ([]byte, error) {
	return m.attributes.object(map[string]any{"name": m.name, "ColumnSchema": m.families})
}

func (m *familyModel) MarshalJSON() ([]byte, error) {
	return m.attributes.object(map[string]any{"name": m.name})
}

func (m *tableModel) UnmarshalJSON(text []byte) error {
	err := m.attributes.UnmarshalJSON(text)
	m.name = m.attributes.cut("name")
	return cmp.Or(err, json.Unmarshal([]byte(cmp.Or(m.attributes.cut("ColumnSchema"), "[]")), &m.families))
}

func (m *familyModel) UnmarshalJSON(text []byte) error {
	err := m.attributes.UnmarshalJSON(text)
	m.name = m.attributes.cut("name")
	return err
}

type familyElements struct {
	Families []familyModel `xml:"ColumnSchema"`
}

func (m *tableModel) MarshalXML(e *xml.Encoder, _ xml.StartElement) error {
	return e.EncodeElement(&familyElements{m.families}, m.attributes.element("TableSchema", m.name))
}

func (m *familyModel) MarshalXML(e *xml.Encoder, _ xml.StartElement) error {
	return e.EncodeElement("", m.attributes.element("ColumnSchema", m.name))
}

func (m *tableModel) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	if start.Name.Local != "TableSchema" {
		return fmt.Errorf("want <TableSchema>, not <%s>", start.Name.Local)
	}
	var inner struct {
		familyElements
		Other unknown `xml:",any"`
	}
	err := d.DecodeElement(&inner, &start)
	m.name, m.families = m.attributes.readElement(start), inner.Families
	return err
}

func (m *familyModel) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	m.name = m.attributes.readElement(start)
	return d.Skip()
}

// appendProto gives some attributes a second time, in fields of their own.
func (m *tableModel) appendProto(b []byte) []byte {
	b = m.attributes.appendProto(wire.AppendBytes(b, 1, m.name), 2)
	for _, f := range m.families {
		b = appendNested(b, 3, func(b []byte) []byte {
			b = f.attributes.appendProto(wire.AppendBytes(b, 1, f.name), 2)
			for i, name := range []string{"TTL", "VERSIONS"} {
				if n, err := strconv.ParseInt(f.attributes[name], 10, 32); err == nil {
					b = wire.AppendUint(b, 3+wire.Tag(i), uint64(n))
				}
			}
			return wire.AppendBytes(b, 5, f.attributes["COMPRESSION"])
		})
	}
	if text, ok := m.attributes["READONLY"]; ok {
		b = wire.AppendBool(b, 5, strings.EqualFold(text, "true"))
	}
	return b
}

func (m *tableModel) readField(r *wire.Reader) {
	switch r.Tag {
	case 2<<3 | wire.Bytes:
		m.attributes.readPair(r)
	case 3<<3 | wire.Bytes:
		var f familyModel
		r.Check(readMessage(r.Bytes, &f))
		m.families = append(m.families, f)
	case 5<<3 | wire.Varint:
		m.attributes.set("READONLY", strconv.FormatBool(r.Bool()))
	}
}

func (m *familyModel) readField(r *wire.Reader) {
	switch r.Tag {
	case 1<<3 | wire.Bytes:
		m.name = string(r.Bytes)
	case 2<<3 | wire.Bytes:
		m.attributes.readPair(r)
	case 3<<3 | wire.Varint:
		m.attributes.set("TTL", strconv.Itoa(int(int32(r.Uint))))
	case 4<<3 | wire.Varint:
		m.attributes.set("VERSIONS", strconv.Itoa(int(int32(r.Uint))))
	case 5<<3 | wire.Bytes:
		m.attributes.set("COMPRESSION", string(r.Bytes))
	}
}
