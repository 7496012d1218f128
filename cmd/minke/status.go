package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

type statusRecord struct {
	Version       string         `json:"version"`
	ClusterID     string         `json:"cluster_id"`
	Master        string         `json:"master"`
	BackupMasters []string       `json:"backup_masters"`
	Servers       []serverRecord `json:"servers"`
	DeadServers   []string       `json:"dead_servers"`
	InTransition  []string       `json:"regions_in_transition"`
	SplitsOn      bool           `json:"splits_on"`
	MergesOn      bool           `json:"merges_on"`
	BalancerOn    bool           `json:"balancer_on"`
}

type serverRecord struct {
	Address      string `json:"address"`
	Regions      int    `json:"regions"`
	Files        int    `json:"files"`
	FileMB       int    `json:"file_mb"`
	UsedMemoryMB int    `json:"used_memory_mb"`
	MaxMemoryMB  int    `json:"max_memory_mb"`
	Requests     uint64 `json:"requests"`
	Compacting   int    `json:"compacting"`
	Drained      bool   `json:"drained"`
	Silent       bool   `json:"silent"`
}

func statusCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Print the cluster's servers, their load and its switches", Example: "  minke status\n  minke status --json",
		Args: arguments(0, 0),
	}
	return operator(load, cmd, func([]string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			s, err := c.Status(ctx)
			r := statusRecord{
				Version: escape(s.Version), ClusterID: escape(s.ClusterID), Master: escape(s.Master),
				BackupMasters: mapped(s.BackupMasters, escape), DeadServers: mapped(s.DeadServers, escape),
				Servers: mapped(s.Servers, func(s client.ServerStatus) serverRecord {
					s.Address = escape(s.Address)
					return serverRecord(s)
				}),
				InTransition: mapped(s.InTransition, func(r client.Region) string { return cell.Escape(r.Name) }),
				SplitsOn:     s.SplitsOn, MergesOn: s.MergesOn, BalancerOn: s.BalancerOn,
			}
			return report{r, r.text()}, err
		}, nil
	})
}

func (r statusRecord) text() string {
	text := columns("version", r.Version) + columns("cluster", r.ClusterID) + columns("master", r.Master)
	for _, list := range []struct {
		title string
		names []string
	}{{"standby master", r.BackupMasters}, {"dead server", r.DeadServers}, {"in transition", r.InTransition}} {
		text += strings.Join(mapped(list.names, func(name string) string { return columns(list.title, name) }), "")
	}
	text += fmt.Sprintf("switches\tsplits %s, merges %s, balancer %s\n\n", onOrOff(r.SplitsOn), onOrOff(r.MergesOn), onOrOff(r.BalancerOn))
	text += columns("SERVER", "REGIONS", "FILES", "FILE_MB", "MEMORY_MB", "REQUESTS", "COMPACTING", "STATE")
	return text + strings.Join(mapped(r.Servers, serverRecord.text), "")
}

func (s serverRecord) text() string {
	state := "serving"
	switch {
	case s.Silent:
		return columns(s.Address, "-", "-", "-", "-", "-", "-", "not answering")
	case s.Drained && s.Regions > 0:
		state = "draining"
	case s.Drained:
		state = "drained"
	}
	return columns(s.Address, s.Regions, s.Files, s.FileMB, fmt.Sprint(s.UsedMemoryMB, "/", s.MaxMemoryMB), s.Requests, s.Compacting, state)
}

type regionLoadRecord struct {
	Region string `json:"region"`
	regionRecord
	Online           bool      `json:"online"`
	Files            int       `json:"files"`
	FileMB           int       `json:"file_mb"`
	MemstoreMB       int       `json:"memstore_mb"`
	Reads            uint64    `json:"reads"`
	Writes           uint64    `json:"writes"`
	Compacting       bool      `json:"compacting"`
	MajorCompactedAt time.Time `json:"major_compacted_at,omitzero"`
}

func regionsCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use: "regions TABLE", Short: "Print a table's regions with their sizes, files and requests", Example: "  minke regions pets",
		Args: arguments(1, 1),
	}
	return operator(load, cmd, func(args []string) (action, error) {
		return func(ctx context.Context, c *client.Client) (report, error) {
			loads, err := c.RegionLoads(ctx, args[0])
			records := mapped(loads, func(l client.RegionLoad) regionLoadRecord {
				return regionLoadRecord{
					l.Encoded, recordOf(l.Region), l.Online, l.Files, l.FileMB, l.MemstoreMB, l.Reads, l.Writes,
					l.Compacted < l.Compacting, l.MajorCompactedAt.UTC(),
				}
			})
			header := columns("REGION", "START", "END", "FILES", "FILE_MB", "MEMSTORE_MB", "READS", "WRITES", "COMPACTED", "SERVER")
			return report{records, header + strings.Join(mapped(records, regionLoadRecord.text), "")}, err
		}, nil
	})
}

func (r regionLoadRecord) text() string {
	if !r.Online {
		return columns(r.Region, quoted(r.Start), quoted(r.End), "-", "-", "-", "-", "-", "-", "offline")
	}
	compacted := "-"
	if r.Compacting {
		compacted = "under way"
	} else if !r.MajorCompactedAt.IsZero() {
		compacted = r.MajorCompactedAt.Format(time.RFC3339)
	}
	return columns(r.Region, quoted(r.Start), quoted(r.End), r.Files, r.FileMB, r.MemstoreMB, r.Reads, r.Writes, compacted, r.Server)
}
