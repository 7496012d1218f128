package rest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/minkedb/minke/internal/wire"
)

// A model is a reply that is not cells. Its tags give its XML and JSON.
type model interface {
	fmt.Stringer
	appendProto([]byte) []byte
}

// A form is a request's body. Its tags give its XML and JSON.
type form interface {
	// readField takes in the field of protobuf at which the reader stands.
	readField(*wire.Reader)
}

func (c *call) show(m model) error { return c.showAs(described, m) }

func (c *call) showAs(offers []media, m model) (err error) {
	if err := c.accept(offers); err != nil {
		return err
	}
	var body []byte
	switch c.format {
	case plain:
		body = []byte(m.String())
	case jsonText:
		body, err = json.Marshal(m)
	case xmlText:
		c.out = append(c.out, xmlHead...)
		body, err = xml.Marshal(m)
	default:
		body = m.appendProto(nil)
	}
	if c.out = append(c.out, body...); err != nil {
		return err
	}
	return c.finish()
}

// maxForm bounds a schema or a scanner.
const maxForm = 4 << 20

// readForm reads the request's body.
func (c *call) readForm(f form) error {
	format, err := c.contentType(structured)
	if err != nil {
		return err
	}
	body, err := c.body(min(c.maxBody, maxForm))
	if err != nil {
		return err
	}
	return decode(format, body, f)
}

func decode(format media, body []byte, f form) (err error) {
	switch text := bytes.TrimPrefix(body, []byte("\uFEFF")); format {
	case jsonText:
		err = decodeJSON(text, f)
	case xmlText:
		err = decodeXML(text, f)
	default:
		err = readMessage(body, f)
	}
	switch {
	case err == nil, errors.Is(err, errTooManyParts):
		return err
	case errors.Is(err, io.EOF):
		return badRequest("the body is empty")
	}
	return badRequest("cannot read the body as %s: %.500v", format, err)
}

func readMessage(message []byte, f form) error {
	r := wire.Read(message)
	for r.Next() {
		f.readField(&r)
	}
	return r.Err
}

// decodeJSON refuses a name that it does not know, as a misspelt bound would widen a scan.
func decodeJSON(text []byte, into any) error {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return err
	}
	if rest := bytes.TrimSpace(text[d.InputOffset():]); len(rest) > 0 {
		return fmt.Errorf("%.20q follows its end", rest)
	}
	return nil
}

func decodeXML(text []byte, into any) error {
	d := xml.NewDecoder(bytes.NewReader(text))
	d.CharsetReader = func(charset string, r io.Reader) (io.Reader, error) {
		switch strings.ToLower(charset) {
		case "utf8", "ascii", "us-ascii":
			return r, nil
		case "iso-8859-1", "latin1":
			return charmap.ISO8859_1.NewDecoder().Reader(r), nil
		}
		return nil, errors.New("use UTF-8")
	}
	if err := d.Decode(into); err != nil {
		return err
	}
	if rest := bytes.TrimSpace(text[min(len(text), int(d.InputOffset())):]); len(rest) > 0 && !bytes.HasPrefix(rest, []byte("<!--")) {
		return fmt.Errorf("%.20q follows its end", rest)
	}
	return nil
}

// A blob is bytes, in base64. Once it has been read it is not nil.
type blob []byte

func (b blob) MarshalText() ([]byte, error) { return base64.StdEncoding.AppendEncode(nil, b), nil }

func (b *blob) UnmarshalText(text []byte) (err error) {
	joined := make([]byte, 0, len(text))
	for part := range bytes.FieldsSeq(text) {
		joined = append(joined, part...)
	}
	*b, err = base64.RawStdEncoding.AppendDecode([]byte{}, bytes.TrimRight(joined, "="))
	if err != nil {
		return fmt.Errorf("%.50q is not base64: %w", text, err)
	}
	return nil
}

// A scalar is a string, which JSON may also give without quotes.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if text[0] == '"' || text[0] == 'n' {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

// A number is whole. JSON may also give it in quotes.
type number int64

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseInt(strings.Trim(string(text), `"`), 10, 64)
	if *n = number(value); err != nil {
		return fmt.Errorf("%.50s is not a whole number", text)
	}
	return nil
}

func (n *number) or(otherwise int64) int64 {
	if n == nil {
		return otherwise
	}
	return int64(*n)
}

// A boolean may also be in quotes.
type boolean bool

func (b *boolean) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), (*bool)(b))
}

func (b *boolean) or(otherwise bool) bool {
	if b == nil {
		return otherwise
	}
	return bool(*b)
}

func appendNested(b []byte, field wire.Tag, inner func([]byte) []byte) []byte {
	b, mark := wire.Begin(b, field)
	return wire.End(inner(b), mark)
}

func appendStrings(b []byte, field wire.Tag, all []string) []byte {
	for _, s := range all {
		b = wire.AppendBytes(b, field, s)
	}
	return b
}

// appendNumbers adds fields with rising numbers.
func appendNumbers(b []byte, first wire.Tag, values ...uint64) []byte {
	for i, value := range values {
		b = wire.AppendUint(b, first+wire.Tag(i), value)
	}
	return b
}

func lines(all []string) string {
	if len(all) == 0 {
		return ""
	}
	return strings.Join(all, "\n") + "\n"
}
