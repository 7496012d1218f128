package rest

import (
	"encoding/xml"
	"fmt"
)

// strict makes the XML element in whose model it is embedded refuse a name that it does not
// know, as a misspelt one would widen a scan or drop a write.
type strict struct {
	OtherAttribute unknown `xml:",any,attr" json:"-"`
	OtherElement   unknown `xml:",any" json:"-"`
}

type unknown struct{}

// UnmarshalXMLAttr lets pass what declares a namespace or is in one, such as xsi:schemaLocation.
func (*unknown) UnmarshalXMLAttr(attribute xml.Attr) error {
	if attribute.Name.Space != "" || attribute.Name.Local == "xmlns" {
		return nil
	}
	return fmt.Errorf("unknown attribute %.50q", attribute.Name.Local)
}

func (*unknown) UnmarshalXML(_ *xml.Decoder, start xml.StartElement) error {
	return fmt.Errorf("unknown element %.50q", start.Name.Local)
}
