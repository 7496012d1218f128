// Package rest serves HBase's REST API, as a translation into calls of a client.
//
// Invariants:
//   - Nothing is served but through the table of resources.
//   - A reply that has been cut short never looks whole: its connection is broken.
//   - An error is plain text that names its cause.
//   - Where a scanner stands is in the cluster before its page ends, so any gateway can go on with it.
package rest

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/minkedb/minke/internal/auth"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/gateway"
)

const (
	keyMaxBody         = "minke.rest.max.request.size"
	keyScannerLifetime = "hbase.rest.scannercache.expire.time"
	// largeBodies is how many requests may hold a body of more than smallBody at once.
	largeBodies, smallBody = 8, 1 << 20
)

type options struct {
	readOnly        bool
	maxBody         int
	scannerLifetime time.Duration
	forgery         *forgeryCheck
}

// Configure is a gateway.Configurer.
func Configure(site *config.Config) func(*gateway.Env) gateway.Protocol {
	o := options{
		readOnly: site.Bool(gateway.REST.ReadOnlyKey, false), maxBody: int(site.Int64(keyMaxBody, 64<<20)),
		scannerLifetime: site.Millis(keyScannerLifetime, time.Hour), forgery: newForgeryCheck(site),
	}
	if o.maxBody < 1 || o.maxBody > 1<<30 {
		site.Reject(keyMaxBody, "want from 1 to 1073741824 bytes")
	}
	if o.scannerLifetime < time.Second {
		site.Reject(keyScannerLifetime, "want at least 1000 milliseconds")
	}
	if site.String("hbase.rest.custom.filters", "") != "" {
		site.Reject("hbase.rest.custom.filters", "Java classes cannot run here")
	}
	for class := range strings.SplitSeq(site.String("hbase.rest.filter.classes", ""), ",") {
		if class = strings.TrimSpace(class); class != "" && !slices.Contains([]string{"GzipFilter", "AuthFilter"}, strings.TrimPrefix(class, "org.apache.hadoop.hbase.rest.filter.")) {
			site.Reject("hbase.rest.filter.classes", "Java classes cannot run here")
		}
	}
	return func(env *gateway.Env) gateway.Protocol {
		s := &server{options: o, env: env, large: make(chan struct{}, largeBodies)}
		s.ledger = ledger{env.Own(), o.scannerLifetime}
		served := env.HTTPServer(s)
		var stop context.CancelFunc
		s.serving, stop = context.WithCancel(context.Background())
		served.RegisterOnShutdown(stop)
		return env.Secured(served)
	}
}

type server struct {
	options
	env *gateway.Env
	// serving ends when the gateway begins to stop.
	serving  context.Context
	large    chan struct{}
	ledger   ledger
	scanners scannerCache
}

type handler func(*call) error

// A resource's pattern has a table or namespace as {name}, and the rest of the path as {rest}.
type resource struct {
	pattern                string
	get, put, post, remove handler
}

// resources are tried in order.
var resources = []resource{
	{pattern: "", get: listTables},
	{pattern: "version", get: showVersion},
	{pattern: "version/rest", get: showVersion},
	{pattern: "version/cluster", get: showClusterVersion},
	{pattern: "status/cluster", get: showStatus},
	{pattern: "namespaces", get: listNamespaces},
	{"namespaces/{name}", showNamespace, alterNamespace, createNamespace, deleteNamespace},
	{pattern: "namespaces/{name}/tables", get: listNamespaceTables},
	{pattern: "-/changes/{name}", get: streamChanges},
	{pattern: "{name}/exists", get: tableExists},
	{pattern: "{name}/regions", get: showRegions},
	{"{name}/schema", showSchema, replaceSchema, updateSchema, deleteTable},
	{pattern: "{name}/scanner", put: createScanner, post: createScanner},
	{pattern: "{name}/scanner/{rest}", get: nextPage, remove: deleteScanner},
	{pattern: "{name}/multiget", get: getRows},
	{pattern: "{name}/multiget/{rest}", get: getRows},
	{pattern: "{name}/{rest}*", get: scanTable},
	{"{name}/{rest}", getRow, putRows, putRows, deleteRow},
}

// Routes lists all that is served, such as "GET /{name}/schema".
func Routes() (routes []string) {
	for _, r := range resources {
		for _, method := range r.methods() {
			routes = append(routes, method+" /"+r.pattern)
		}
	}
	return routes
}

func (r *resource) handler(method string) handler {
	switch method {
	case http.MethodGet, http.MethodHead:
		return r.get
	case http.MethodPut:
		return r.put
	case http.MethodPost:
		return r.post
	case http.MethodDelete:
		return r.remove
	}
	return nil
}

func (r *resource) methods() []string {
	all := []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete}
	return slices.DeleteFunc(all, func(method string) bool { return r.handler(method) == nil })
}

// match takes a path as it was sent, without the slashes at its ends.
func (r *resource) match(path string) (name, rest string, ok bool) {
	for pattern := r.pattern; ; {
		switch pattern {
		case "":
			return name, "", path == ""
		case "{rest}":
			return name, path, path != ""
		case "{rest}*":
			rest, ok = strings.CutSuffix(path, "*")
			return name, rest, ok
		}
		var wanted, segment string
		wanted, pattern, _ = strings.Cut(pattern, "/")
		if segment, path, _ = strings.Cut(path, "/"); wanted == "{name}" {
			name = segment
		} else if wanted != segment {
			return "", "", false
		}
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.env.Calls.Begin()
	defer s.env.Calls.End()
	c := s.newCall(w, r, auth.Caller(r.Context()))
	defer c.release()
	err := c.route()
	switch {
	case err == nil:
	case !c.streaming:
		c.refuse(err)
	default:
		if c.ctx.Err() == nil {
			s.env.Logger.Warn("a reply has been cut short", "table", c.name, "error", err)
		}
		c.abort(err)
	}
}

func (c *call) route() (err error) {
	// The library's own form of the path forgets which of its characters were escaped, if any is unusual.
	path, _, _ := strings.Cut(c.r.RequestURI, "?")
	if !strings.HasPrefix(path, "/") {
		path = c.r.URL.EscapedPath()
	}
	c.path = path
	path = strings.TrimSuffix(strings.TrimLeft(path, "/"), "/")
	for i := range resources {
		var ok bool
		if c.name, c.rest, ok = resources[i].match(path); !ok {
			continue
		}
		if c.name, err = url.PathUnescape(c.name); err != nil {
			return badRequest("the path: %v", err)
		}
		if c.r.URL.RawQuery != "" {
			// A filter may hold a semicolon, which the library takes for a mistake.
			if c.query, err = url.ParseQuery(strings.ReplaceAll(c.r.URL.RawQuery, ";", "%3B")); err != nil {
				return badRequest("the query: %v", err)
			}
		}
		return c.serve(&resources[i])
	}
	return refusal(http.StatusNotFound, "there is no resource at %.200q; a row is at /TABLE/ROW", c.path)
}

func (c *call) serve(r *resource) error {
	method := c.r.Method
	serve := r.handler(method)
	switch {
	case serve == nil:
		allowed := strings.Join(r.methods(), ", ")
		if c.w.Header().Set("Allow", allowed); method == http.MethodOptions {
			return nil
		}
		return refusal(http.StatusMethodNotAllowed, "this resource takes %s", allowed)
	case c.forgery.suspects(c.r):
		return badRequest("a browser must send the header %s, as hbase.rest.csrf.enabled is set", c.forgery.header)
	case c.readOnly && method != http.MethodGet && method != http.MethodHead:
		return refusal(http.StatusForbidden, "this gateway is read-only (%s)", gateway.REST.ReadOnlyKey)
	}
	return serve(c)
}

// A forgeryCheck asks browsers for a header that a page of another origin cannot send.
type forgeryCheck struct {
	header   string
	spared   []string
	browsers *regexp.Regexp
}

// newForgeryCheck returns nil if the check is off.
func newForgeryCheck(site *config.Config) *forgeryCheck {
	const prefix = "hbase.rest.csrf."
	if !site.Bool(prefix+"enabled", false) {
		return nil
	}
	patterns := strings.ReplaceAll(site.String(prefix+"browser-useragents-regex", "^Mozilla.*,^Opera.*"), ",", "|")
	browsers, err := regexp.Compile("^(?:" + patterns + ")$")
	if err != nil {
		site.Reject(prefix+"browser-useragents-regex", err.Error())
	}
	return &forgeryCheck{
		header: site.String(prefix+"custom.header", "X-XSRF-HEADER"), browsers: browsers,
		spared: strings.Split(strings.ReplaceAll(site.String(prefix+"methods.to.ignore", "GET,OPTIONS,HEAD,TRACE"), " ", ""), ","),
	}
}

func (f *forgeryCheck) suspects(r *http.Request) bool {
	return f != nil && !slices.Contains(f.spared, r.Method) && f.browsers.MatchString(r.UserAgent()) && r.Header.Values(f.header) == nil
}
