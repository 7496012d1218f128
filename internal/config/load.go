package config

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	siteFile        = "hbase-site.xml"
	maxIncludeDepth = 8
)

// Load reads the first hbase-site.xml found in $HBASE_CONF_DIR, the working folder,
// ./conf and $HBASE_HOME/conf, if there is one, and then overrides of the form key=value.
func Load(overrides []string) (*Config, error) {
	folders := []string{".", "conf"}
	if folder := os.Getenv("HBASE_CONF_DIR"); folder != "" {
		folders = append([]string{folder}, folders...)
	}
	if home := os.Getenv("HBASE_HOME"); home != "" {
		folders = append(folders, filepath.Join(home, "conf"))
	}
	for _, folder := range folders {
		path := filepath.Join(folder, siteFile)
		// A file that is there but cannot be read must not be passed over.
		if _, err := os.Lstat(path); err == nil || errors.Is(err, fs.ErrPermission) {
			return LoadFile(path, overrides)
		}
	}
	c := New(nil)
	c.again = func() (*Config, error) { return Load(overrides) }
	return c.override(overrides)
}

// LoadFile reads a file in the format of hbase-site.xml, and then overrides of the
// form key=value.
func LoadFile(path string, overrides []string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	c := New(nil)
	c.folder, c.again = filepath.Dir(path), func() (*Config, error) { return LoadFile(path, overrides) }
	if err := c.parse(path, data, 0); err != nil {
		return nil, err
	}
	return c.override(overrides)
}

func (c *Config) override(overrides []string) (*Config, error) {
	for _, override := range overrides {
		key, value, ok := strings.Cut(override, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, fmt.Errorf("-D%s: want -Dkey=value", override)
		}
		c.settings[key] = setting{value: strings.TrimSpace(value), source: "-D"}
	}
	return c, nil
}

// A parser adds one file's properties to a Config.
type parser struct {
	*xml.Decoder
	config *Config
	path   string
	// depth counts the includes that led to the file.
	depth int
	// line is where the token in hand starts.
	line int
}

func (c *Config) parse(path string, data []byte, depth int) error {
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
	p := &parser{Decoder: xml.NewDecoder(text), config: c, path: path, depth: depth}
	p.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		// A declaration of UTF-16 is legible only because the text is decoded already.
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil
		}
		return charset.NewReaderLabel(label, input)
	}
	err := p.document()
	if syntax, ok := err.(*xml.SyntaxError); ok {
		return fmt.Errorf("%s:%d: not well-formed XML: %s", path, syntax.Line, syntax.Msg)
	} else if err != nil {
		return fmt.Errorf("%s:%d: %w", path, p.line, err)
	}
	return nil
}

// document acts on properties and includes at any depth, and like Hadoop passes over
// other elements.
func (p *parser) document() error {
	// An included file may be a bare list of properties.
	rooted := p.depth > 0
	for {
		p.line, _ = p.InputPos()
		token, err := p.Token()
		if err == io.EOF && !rooted {
			return errors.New("there is no <configuration> element")
		} else if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		element, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		switch name := element.Name.Local; {
		case name == "configuration":
			rooted = true
		case !rooted:
			err = fmt.Errorf("the outermost element is <%s>, not <configuration>", name)
		case name == "property":
			err = p.property(element)
		case name == "include":
			err = p.include(element)
		case name == "name" || name == "value":
			err = fmt.Errorf("<%s> is outside any <property>", name)
		}
		if err != nil {
			return err
		}
	}
}

func (p *parser) property(element xml.StartElement) error {
	var property struct {
		Names     []string   `xml:"name"`
		Values    []string   `xml:"value"`
		Final     string     `xml:"final"`
		NameAttr  string     `xml:"name,attr"`
		ValueAttr string     `xml:"value,attr"`
		FinalAttr string     `xml:"final,attr"`
		Nested    []struct{} `xml:"property"`
	}
	if err := p.DecodeElement(&property, &element); err != nil {
		return err
	}
	if len(property.Names) > 1 || len(property.Values) > 1 || len(property.Nested) > 0 {
		return errors.New("this <property> holds several; give each name and value one of its own")
	}
	name := strings.TrimSpace(cmp.Or(append(property.Names, property.NameAttr)...))
	value := strings.TrimSpace(cmp.Or(append(property.Values, property.ValueAttr)...))
	switch {
	case value == "": // As in Hadoop, it sets nothing.
	case name == "":
		return fmt.Errorf("the <property> with the value %q has no <name>", value)
	case !p.config.settings[name].final:
		p.config.settings[name] = setting{
			value:  value,
			source: fmt.Sprintf("%s:%d", p.path, p.line),
			final:  strings.TrimSpace(cmp.Or(property.Final, property.FinalAttr)) == "true",
		}
	}
	return nil
}

// include reads the local file that an xi:include names, or else its xi:fallback.
func (p *parser) include(element xml.StartElement) error {
	var include struct {
		Href     string `xml:"href,attr"`
		XPointer string `xml:"xpointer,attr"`
		Fallback *struct {
			XML []byte `xml:",innerxml"`
		} `xml:"fallback"`
	}
	if err := p.DecodeElement(&include, &element); err != nil {
		return err
	}
	path := strings.TrimPrefix(strings.TrimPrefix(include.Href, "file://"), "file:")
	switch {
	case path == "" || strings.Contains(path, "://"):
		return fmt.Errorf("xi:include of %q: href must name a local file", include.Href)
	case include.XPointer != "":
		return errors.New("xi:include with xpointer is not supported; include the whole file")
	case p.depth == maxIncludeDepth:
		return fmt.Errorf("xi:include is nested more than %d deep; does a file include itself?", maxIncludeDepth)
	case !filepath.IsAbs(path):
		path = filepath.Join(filepath.Dir(p.path), path)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && include.Fallback != nil {
		return p.config.parse(p.path+" (xi:fallback)", include.Fallback.XML, p.depth+1)
	} else if err != nil {
		return fmt.Errorf("xi:include: %w", err)
	}
	return p.config.parse(path, data, p.depth+1)
}
