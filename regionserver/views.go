package regionserver

import (
	"log/slog"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/rpc"
)

// SetSystem serves these system tables in the place of those so far; with nil, none.
// Open scanners finish on what they had.
func (s *Server) SetSystem(tables []*cluster.SystemTable) {
	var regions []*region.Region
	for _, table := range tables {
		regions = append(regions, region.OpenSystem(&s.host, table))
	}
	s.routes.setSystem(regions)
}

// Views serves system tables alone, for a master's process. It has no log, no files
// and no background work.
type Views struct{ server *Server }

// NewViews returns views of no table yet, which must be closed.
func NewViews(name cluster.ServerName, logger *slog.Logger, controls Controls) *Views {
	o := Defaults(0)
	o.Name, o.Logger, o.Controls = name, logger, controls
	return &Views{newServer(o)}
}

// Services returns ClientService and AdminService.
func (v *Views) Services() []rpc.Service { return v.server.Services() }

// Set is Server.SetSystem.
func (v *Views) Set(tables []*cluster.SystemTable) { v.server.SetSystem(tables) }

// Close ends all scanners.
func (v *Views) Close() { v.server.client.Close() }
