package client

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/bulk"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/record"
	"github.com/minkedb/minke/internal/rpcclient"
)

// The calls in this file serve `minke snapshot export` and `import`. HBase has none of them.

// SnapshotContents are a snapshot's schema, its regions, and the files that those list.
type SnapshotContents = cluster.Snapshot

// DescribeSnapshot returns a snapshot's contents.
func (c *Client) DescribeSnapshot(ctx context.Context, name string) (contents SnapshotContents, err error) {
	var response pb.DescribeSnapshotResponse
	if err := c.callMinke(ctx, "DescribeSnapshot", &pb.DescribeSnapshotRequest{Name: &name}, &response); err != nil {
		return contents, err
	}
	err = record.Decode(response.Snapshot, &contents, record.Snapshot)
	return contents, err
}

// SnapshotFile reads, through the master, a file that DescribeSnapshot lists for the region
// with an index. Its reads fail once the context has ended or the snapshot is gone.
func (c *Client) SnapshotFile(ctx context.Context, snapshot string, region int, file string) io.ReaderAt {
	return readerAt(func(data []byte, offset int64) (n int, err error) {
		for n < len(data) {
			request := &pb.ReadSnapshotFileRequest{
				Name: &snapshot, Region: new(uint32(region)), File: &file,
				Offset: new(uint64(offset) + uint64(n)), Length: new(uint32(min(len(data)-n, pieceSize))),
			}
			var response pb.ReadSnapshotFileResponse
			if err := c.callMasterService(ctx, rpcclient.MinkeService, "ReadSnapshotFile", request, &response); err != nil {
				return n, err
			} else if len(response.Data) == 0 {
				return n, io.EOF
			}
			n += copy(data[n:], response.Data)
		}
		return n, nil
	})
}

type readerAt func(data []byte, offset int64) (int, error)

func (r readerAt) ReadAt(data []byte, offset int64) (int, error) { return r(data, offset) }

// An Import brings a snapshot in from outside.
type Import struct {
	// Contents has slices whose File is an index of Files, in decimal.
	Contents SnapshotContents
	Files    []ImportFile
	// ID tells this import from all others. If an attempt with the same ID was cut short
	// within the last hour, the files that it finished are not sent again.
	ID uint64
	// Parallel is how many files are sent at once.
	Parallel int
}

// An ImportFile is an HFile of an Import.
type ImportFile struct {
	Family []byte
	// Name is what errors call it.
	Name string
	// Send writes it. It is called again if the master loses it.
	Send func(ctx context.Context, to io.Writer) error
	// Skip is called in its place for a file that the master already has.
	Skip func()
}

// CheckImport returns why a snapshot's name, schema or regions would be refused.
func (c *Client) CheckImport(ctx context.Context, contents SnapshotContents) error {
	request := &pb.BeginImportRequest{Snapshot: record.Encode(nil, &contents, record.Snapshot)}
	return c.callMinke(ctx, "BeginImport", request, &pb.BeginImportResponse{})
}

// ImportSnapshot adds a snapshot, whole or not at all. The master verifies every file. After
// an error it keeps those that it has for another attempt, unless DropImport is called.
func (c *Client) ImportSnapshot(ctx context.Context, im Import) (err error) {
	finish := &pb.FinishImportRequest{
		Snapshot: record.Encode(nil, &im.Contents, record.Snapshot), Upload: &im.ID, Files: new(uint32(len(im.Files))),
		NonceGroup: &c.nonceGroup, Nonce: new(newNonce()),
	}
	for range maxUploads {
		var begun pb.BeginImportResponse
		if err = c.callMinke(ctx, "BeginImport", &pb.BeginImportRequest{Snapshot: finish.Snapshot, Upload: &im.ID}, &begun); err == nil {
			err = c.sendFiles(ctx, im, begun.WholeFiles)
		}
		for response := new(pb.FinishImportResponse); err == nil && !response.GetImported(); {
			err = c.callMasterService(ctx, rpcclient.MinkeService, "FinishImport", finish, response)
		}
		if err != nil && !errors.Is(err, bulk.UploadLost) {
			return err
		}
		if c.DropImport(ctx, im.ID); err == nil {
			break
		}
	}
	return err
}

// DropImport frees what the master keeps of an import that failed. If this fails, that expires.
func (c *Client) DropImport(ctx context.Context, id uint64) {
	(&Upload{ctx: ctx, client: c, id: id}).drop()
}

func (c *Client) sendFiles(ctx context.Context, im Import, whole []uint32) error {
	has := map[uint32]bool{}
	for _, number := range whole {
		has[number] = true
	}
	group, stopping := errgroup.WithContext(ctx)
	group.SetLimit(max(im.Parallel, 1))
	// One file's failure does not cut off another's piece, which could else arrive after a drop.
	upload := &Upload{ctx: ctx, client: c, id: im.ID}
	for i, f := range im.Files {
		if has[uint32(i)] {
			f.Skip()
			continue
		}
		group.Go(func() error {
			if err := stopping.Err(); err != nil {
				return err
			}
			w := &uploadWriter{upload: upload, family: f.Family, name: f.Name, file: uint32(i)}
			if err := f.Send(stopping, w); err != nil {
				_ = w.sending.Wait() // it has been reported, or follows from what has
				return err
			}
			return w.Close()
		})
	}
	return group.Wait()
}
