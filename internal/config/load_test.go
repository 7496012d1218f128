package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, folder, text string) string {
	require.NoError(t, os.MkdirAll(folder, 0o755))
	path := filepath.Join(folder, siteFile)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func site(body string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` + "\n" + body + "\n</configuration>\n"
}

func values(c *Config) map[string]string {
	all := map[string]string{}
	for key := range c.settings {
		all[key] = c.String(key, "")
	}
	return all
}

func TestPropertiesAndOverrides(t *testing.T) {
	folder := t.TempDir()
	write(t, filepath.Join(folder, "more"), site(`<property name="included" value="yes"/>`))
	c, err := LoadFile(write(t, folder, site(`
		<property><name>twice</name><value>first</value></property>
		<property><value> second </value><name>
			twice
		</name><description>any <b>text</b></description></property>
		<property><name>twice</name><value/></property>
		<property name="attribute" value="a &amp; b"/>
		<property><name>final</name><value><![CDATA[<kept>]]></value><final>true</final></property>
		<property><name>final</name><value>ignored</value></property>
		<property name="overridden" value="file" final="true"/>
		<property name="refers" value="${overridden}"/>
		<!-- <property name="comment" value="no"/> -->
		<xi:include href="more/hbase-site.xml"><xi:fallback><property name="unused" value="no"/></xi:fallback></xi:include>
		<xi:include href="absent.xml"><xi:fallback><property name="fallback" value="yes"/></xi:fallback></xi:include>
	`)), []string{"overridden=1", "overridden=x=2", "empty="})
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"twice": "second", "attribute": "a & b", "final": "<kept>", "overridden": "x=2", "refers": "x=2",
		"included": "yes", "fallback": "yes", "empty": "",
	}, values(c))
	require.True(t, c.Has("empty"))
	require.False(t, c.Has("comment"))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, tc := range []struct {
		declared string
		encoding encoding.Encoding
	}{
		{"UTF-8", unicode.UTF8},
		{"utf-8", unicode.UTF8BOM},
		{"UTF-8", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		{"ISO-8859-1", charmap.ISO8859_1},
	} {
		text := `<?xml version="1.0" encoding="` + tc.declared + `"?>` + "\n" +
			`<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>` + "\n<!-- © -->\n" +
			site("<property><name>dir</name><value>\n/données\n</value></property>")
		saved, err := tc.encoding.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		require.NoError(t, err)
		c, err := LoadFile(write(t, t.TempDir(), saved), nil)
		require.NoError(t, err, tc)
		require.Equal(t, map[string]string{"dir": "/données"}, values(c), tc)
	}
}

func TestBadFilesNameTheLine(t *testing.T) {
	for _, tc := range []struct{ text, want string }{
		{"", ":1: there is no <configuration>"},
		{"\n<project/>", ":2: the outermost element is <project>"},
		{"<configuration>\n<property>", ":2: not well-formed XML: unexpected EOF"},
		{`<?xml version="1.0" encoding="klingon"?>`, `unsupported charset: "klingon"`},
		{site("<property>\n<name>a</value></property>"), ":3: not well-formed XML: element <name> closed by </value>"},
		{site("<property><name>a</name><value>\xe9</value></property>"), ":2: not well-formed XML: invalid UTF-8"},
		{site("<property><value>1</value></property>"), `:2: the <property> with the value "1" has no <name>`},
		{site("<property><name>a</name><value>1</value><name>b</name></property>"), ":2: this <property> holds several"},
		{site("<propery>\n<name>a</name></propery>"), ":3: <name> is outside any <property>"},
		{site(`<xi:include href="absent.xml"/>`), ":2: xi:include: open "},
		{site(`<xi:include href="scheme://a.xml"/>`), "must name a local file"},
		{site(`<xi:include href="a.xml" xpointer="x"/>`), ":2: xi:include with xpointer is not supported"},
		{site(`<xi:include href="hbase-site.xml"/>`), "include itself"},
	} {
		path := write(t, t.TempDir(), tc.text)
		_, err := LoadFile(path, nil)
		require.ErrorContains(t, err, path)
		require.ErrorContains(t, err, tc.want)
	}
}

func TestSearchOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HBASE_CONF_DIR", "etc")
	t.Setenv("HBASE_HOME", "home")
	found := func() string {
		c, err := Load(nil)
		require.NoError(t, err)
		return c.String("from", "nowhere")
	}
	require.Equal(t, "nowhere", found())
	for _, folder := range []string{"home/conf", "conf", ".", "etc"} {
		write(t, folder, site(`<property name="from" value="`+folder+`"/>`))
		require.Equal(t, folder, found())
	}
	_, err := Load([]string{"key"})
	require.EqualError(t, err, "-Dkey: want -Dkey=value")
}

func TestExampleFile(t *testing.T) {
	c, err := LoadFile("../../configs/hbase-site.xml", nil)
	require.NoError(t, err)
	require.Equal(t, 16000, c.Int("hbase.master.port", 0))
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(site(`<property><name>a</name><value>${b}k</value></property><property name="b" value="${env.X:-1}"/>`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		c := New(nil)
		// At the deepest level no include is followed, so no other file is read.
		if err := c.parse("fuzz.xml", data, maxIncludeDepth); err != nil {
			require.ErrorContains(t, err, "fuzz.xml:")
			return
		}
		for key := range c.settings {
			require.Equal(t, strings.TrimSpace(key), key)
			c.Int64(key, 0)
		}
	})
}
