package rest

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/wire"
)

type namespaceList struct {
	XMLName xml.Name `xml:"Namespaces" json:"-"`
	Names   []string `xml:"Namespace" json:"Namespace"`
}

func (m namespaceList) String() string              { return lines(m.Names) }
func (m namespaceList) appendProto(b []byte) []byte { return appendStrings(b, 1, m.Names) }

func listNamespaces(c *call) error {
	names, err := c.client.ListNamespaces(c.ctx)
	if err != nil {
		return err
	}
	return c.show(namespaceList{Names: append([]string{}, names...)})
}

func listNamespaceTables(c *call) error {
	names, err := c.client.FindTables(c.ctx, client.TableSearch{Namespace: c.name, System: true})
	if err != nil {
		return err
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, c.name+":")
	}
	return c.show(newTableList(names))
}

type namespaceModel struct {
	name       string
	Properties attributes `json:"properties"`
}

// namespaceElement is a namespaceModel's XML as it is written.
type namespaceElement struct {
	XMLName xml.Name   `xml:"NamespaceProperties"`
	Entries []property `xml:"properties>entry"`
}

type property struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func (m *namespaceModel) String() string {
	return fmt.Sprintf("{NAME => '%s'%s}", m.name, m.Properties.text())
}

func (m *namespaceModel) appendProto(b []byte) []byte { return m.Properties.appendProto(b, 1) }

func (m *namespaceModel) readField(r *wire.Reader) {
	if r.Tag == 1<<3|wire.Bytes {
		m.Properties.readPair(r)
	}
}

func (m *namespaceModel) MarshalXML(e *xml.Encoder, _ xml.StartElement) error {
	if len(m.Properties) == 0 {
		return e.EncodeElement("", xml.StartElement{Name: xml.Name{Local: "NamespaceProperties"}})
	}
	var element namespaceElement
	for _, name := range m.Properties.names() {
		element.Entries = append(element.Entries, property{name, m.Properties[name]})
	}
	return e.Encode(element)
}

func (m *namespaceModel) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	var element struct {
		strict
		XMLName xml.Name   `xml:"NamespaceProperties"`
		Entries []property `xml:"properties>entry"`
	}
	err := d.DecodeElement(&element, &start)
	for _, entry := range element.Entries {
		m.Properties.set(entry.Key, entry.Value)
	}
	return err
}

func showNamespace(c *call) error {
	properties, err := c.client.DescribeNamespace(c.ctx, c.name)
	if err != nil {
		return err
	} else if len(properties) == 0 {
		properties = nil
	}
	return c.show(&namespaceModel{c.name, properties})
}

// sentProperties allows for no body at all.
func (c *call) sentProperties() (attributes, error) {
	var m namespaceModel
	if c.r.ContentLength == 0 {
		return nil, nil
	}
	err := c.readForm(&m)
	return m.Properties, err
}

func createNamespace(c *call) error {
	properties, err := c.sentProperties()
	if err != nil {
		return err
	}
	if err := c.client.CreateNamespace(c.ctx, c.name, properties); errors.Is(err, client.ErrNamespaceExists) {
		return refusal(http.StatusForbidden, "the namespace %.200q exists; PUT alters it", c.name)
	} else if err != nil {
		return blame(err)
	}
	return c.created(c.path)
}

func alterNamespace(c *call) error {
	properties, err := c.sentProperties()
	if err != nil {
		return err
	}
	if err = c.client.AlterNamespace(c.ctx, c.name, properties); errors.Is(err, client.ErrNamespaceNotFound) {
		return refusal(http.StatusForbidden, "there is no namespace %.200q; POST creates it", c.name)
	}
	return err
}

func deleteNamespace(c *call) error { return c.client.DeleteNamespace(c.ctx, c.name) }
