package gateway

import (
	"cmp"
	"log/slog"
	"regexp"
	"time"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/auth"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/coord/discovery"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/settings"
)

// A Kind is one of HBase's gateways, with its keys.
type Kind struct {
	// Name is its command, and its kind in discovery.
	Name                          string
	PortKey, BindKey, ReadOnlyKey string
	Port                          int
	entrance                      *auth.Entrance
}

// The kinds. As in HBase, the two of Thrift share their keys.
var (
	Thrift  = Kind{"thrift", "hbase.regionserver.thrift.port", "hbase.regionserver.thrift.ipaddress", "hbase.thrift.readonly", 9090, auth.Thrift}
	Thrift2 = Kind{"thrift2", Thrift.PortKey, Thrift.BindKey, Thrift.ReadOnlyKey, Thrift.Port, auth.Thrift}
	REST    = Kind{"rest", "hbase.rest.port", "hbase.rest.host", "hbase.rest.readonly", 8080, auth.REST}
)

// KeyGroup names the group that a gateway is in.
const KeyGroup = "minke.gateway.group"

// Options configure a Gateway. Make them with Configure, then set Cluster and Logger.
type Options struct {
	Kind Kind
	// Host is the name that clients are told. A Port of 0 is any that is free.
	Host, Bind string
	Port       int
	Group      string
	// SessionTimeout is how long a gateway that has died stays listed.
	SessionTimeout time.Duration
	// DrainTimeout is how long one that stops waits for its calls.
	DrainTimeout time.Duration
	Cluster      client.Config
	Logger       *slog.Logger

	connections int
	door        *auth.Door
	credentials *auth.Credentials
	zooKeeper   auth.ZooKeeper
	browsers    browserGuard
	anonymity   anonymity
	build       func(*Env) Protocol
}

// Configure reads a gateway's settings. docs/gateways.md lists them.
func Configure(site *config.Config, kind Kind, protocol Configurer) (Options, error) {
	o := Options{
		Kind: kind, Bind: cmp.Or(site.String(kind.BindKey, ""), "127.0.0.1"), Port: settings.Port(site, kind.PortKey, kind.Port),
		Group:          site.String(KeyGroup, discovery.DefaultGroup),
		anonymity:      readAnonymity(site),
		browsers:       newBrowserGuard(site),
		SessionTimeout: site.Millis("zookeeper.session.timeout", 10*time.Second),
		DrainTimeout:   site.Millis("minke.gateway.drain.timeout", 30*time.Second),
		connections:    settings.GatewayConnections(site),
		build:          protocol(site),
	}
	o.Host = site.String("minke.gateway.hostname", settings.HostFor(o.Bind))
	if !regexp.MustCompile(`^[\w.-]{1,64}$`).MatchString(o.Group) {
		site.Reject(KeyGroup, "want up to 64 letters, digits, dots, dashes and underscores")
	}
	if o.SessionTimeout < 500*time.Millisecond || o.SessionTimeout > time.Hour {
		site.Reject("zookeeper.session.timeout", "want from 500 to 3600000 milliseconds")
	}
	return o, cmp.Or(o.secure(site), site.Err())
}

// secure reads how the gateway tells who its callers are, and how it proves itself to the cluster.
func (o *Options) secure(site *config.Config) (err error) {
	if o.door, err = o.Kind.entrance.Open(site, o.Host); err != nil {
		return err
	} else if o.door != nil {
		o.door.Groups = settings.ReadAccess(site).Groups
	}
	o.credentials, err = o.Kind.entrance.Credentials(site, o.Host, o.door)
	o.zooKeeper = auth.ForZooKeeper(site, o.credentials)
	// Without Kerberos, a Thrift client has no way to give its own name.
	if o.door != nil && o.Kind.entrance == auth.Thrift {
		o.door.StandIn = rpcclient.LocalUser()
		if login := o.credentials.Kerberos(); login != nil {
			o.door.StandIn = login.User
		}
	}
	return err
}
