package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
)

// A Snapshot is a table as it once was.
type Snapshot struct {
	Name, Table string
	Created     time.Time
	// TTL is how long it lasts, or 0 for ever.
	TTL time.Duration
}

// TakeSnapshot keeps a table's schema and its writes so far under a name. It copies no data.
// A ttl of 0 is the server's default.
func (c *Client) TakeSnapshot(ctx context.Context, name, table string, ttl time.Duration) error {
	seconds := int64((ttl + time.Second - 1) / time.Second)
	wanted := &pb.SnapshotDescription{Name: &name, Table: &table, Type: pb.SnapshotDescription_FLUSH.Enum(), Ttl: &seconds}
	var started pb.SnapshotResponse
	err := c.callMaster(ctx, "Snapshot", &pb.SnapshotRequest{Snapshot: wanted, NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}, &started)
	if err == nil && started.ProcId != nil {
		return c.awaitProcedure(ctx, "Snapshot", uint64(started.GetProcId()))
	}
	// HBase before 2.6 has no procedure for it.
	for state := new(pb.IsSnapshotDoneResponse); err == nil && !state.GetDone(); {
		if err = concur.Sleep(ctx, 100*time.Millisecond); err == nil {
			err = c.callMaster(ctx, "IsSnapshotDone", &pb.IsSnapshotDoneRequest{Snapshot: wanted}, state)
		}
	}
	return err
}

// Snapshots returns the snapshots, oldest first.
func (c *Client) Snapshots(ctx context.Context) ([]Snapshot, error) {
	var response pb.GetCompletedSnapshotsResponse
	err := c.callMaster(ctx, "GetCompletedSnapshots", &pb.GetCompletedSnapshotsRequest{}, &response)
	return snapshotsOf(&response), err
}

// DiscardedTables returns, oldest first, what tables held when they were lately dropped,
// truncated or restored. Each can be cloned, restored and deleted like a snapshot.
func (c *Client) DiscardedTables(ctx context.Context) ([]Snapshot, error) {
	var response pb.GetCompletedSnapshotsResponse
	err := c.callMinke(ctx, "GetDiscardedTables", &pb.GetCompletedSnapshotsRequest{}, &response)
	return snapshotsOf(&response), err
}

func snapshotsOf(response *pb.GetCompletedSnapshotsResponse) (snapshots []Snapshot) {
	for _, d := range response.Snapshots {
		snapshots = append(snapshots, Snapshot{d.GetName(), d.GetTable(), time.UnixMilli(d.GetCreationTime()), time.Duration(max(d.GetTtl(), 0)) * time.Second})
	}
	// The names of discarded tables are rising numbers.
	slices.SortFunc(snapshots, func(a, b Snapshot) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return snapshots
}

// DeleteSnapshot removes a snapshot. Tables that were made from it keep their rows.
func (c *Client) DeleteSnapshot(ctx context.Context, name string) error {
	return c.callMaster(ctx, "DeleteSnapshot", &pb.DeleteSnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: &name}}, &pb.DeleteSnapshotResponse{})
}

// CloneSnapshot makes a new table from a snapshot. It copies no data.
func (c *Client) CloneSnapshot(ctx context.Context, name, table string) error {
	tables, err := c.ListTables(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(tables, schema.ParseTableName(table).String()) {
		return exception.TableExists.New("the table %s exists already", table)
	}
	return c.RestoreSnapshot(ctx, name, table)
}

// RestoreSnapshot replaces the schema and rows of a disabled table by a snapshot's, and
// leaves it disabled. If there is no such table it is CloneSnapshot.
func (c *Client) RestoreSnapshot(ctx context.Context, name, table string) error {
	request := &pb.RestoreSnapshotRequest{Snapshot: &pb.SnapshotDescription{Name: &name, Table: &table}, NonceGroup: &c.nonceGroup, Nonce: new(newNonce())}
	return c.runProcedure(ctx, "RestoreSnapshot", request, &pb.RestoreSnapshotResponse{})
}
