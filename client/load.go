package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/internal/bulk"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

const (
	pieceSize = 1 << 20
	// maxUploads bounds how often a load sends its files.
	maxUploads = 4
)

// Load adds HFiles to a table: all of them or none, whichever regions their rows are in.
// Their cells come after all earlier writes. Fill sends the files, and is called again,
// to send the same, if the master loses them. HBase does not have this call.
func (c *Client) Load(ctx context.Context, table string, fill func(*Upload) error) (err error) {
	nonce := newNonce()
	for range maxUploads {
		u := &Upload{ctx: ctx, client: c, id: newNonce()}
		// This also finds out early whether the server is Minke.
		if err = c.callMinke(ctx, "DropUpload", &pb.DropUploadRequest{Upload: &u.id}, &pb.DropUploadResponse{}); err != nil {
			return err
		}
		if err = fill(u); err == nil && len(u.files) > 0 {
			err = u.commit(table, nonce)
		}
		if u.drop(); !errors.Is(err, bulk.UploadLost) {
			break
		}
	}
	return err
}

// An Upload takes the files of a Load from one goroutine.
type Upload struct {
	ctx    context.Context
	client *Client
	id     uint64
	files  []*uploadWriter
}

// Create starts an HFile of a family, which must be closed. Several may be open at once.
// Errors call it name. Of cells with equal keys, that of the later file counts.
func (u *Upload) Create(family []byte, name string) io.WriteCloser {
	w := &uploadWriter{upload: u, family: family, name: name, file: uint32(len(u.files))}
	u.files = append(u.files, w)
	return w
}

func (u *Upload) commit(table string, nonce uint64) error {
	request := &pb.LoadFilesRequest{
		Table: tableName(table), Upload: &u.id, Files: new(uint32(len(u.files))), NonceGroup: &u.client.nonceGroup, Nonce: &nonce,
	}
	for response := new(pb.LoadFilesResponse); !response.GetLoaded(); {
		err := u.client.callMasterService(u.ctx, rpcclient.MinkeService, "LoadFiles", request, response)
		if retryable(err) || err != nil && u.ctx.Err() != nil {
			return fmt.Errorf("the table has all of the load or none of it, and it is not known which: %w", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// drop frees the master's disk, also for a context that has ended.
func (u *Upload) drop() {
	for _, w := range u.files {
		_ = w.sending.Wait() // it has been reported, or follows from what has
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 2*time.Second)
	defer cancel()
	// If this fails, the upload expires.
	_ = u.client.callMasterService(ctx, rpcclient.MinkeService, "DropUpload", &pb.DropUploadRequest{Upload: &u.id}, &pb.DropUploadResponse{})
}

// An uploadWriter fills one piece while the one before is on its way.
type uploadWriter struct {
	upload         *Upload
	family         []byte
	name           string
	file           uint32
	offset         uint64
	filling, spare []byte
	sending        errgroup.Group
}

func (w *uploadWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), pieceSize-len(w.filling))
		if w.filling, rest = append(w.filling, rest[:n]...), rest[n:]; len(w.filling) == pieceSize {
			if err := w.send(false); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (w *uploadWriter) send(last bool) error {
	if err := w.sending.Wait(); err != nil {
		return err
	}
	u := w.upload
	request := &pb.UploadFileRequest{
		Upload: &u.id, File: &w.file, Family: w.family, Name: &w.name, Offset: new(w.offset), Data: w.filling, Last: &last,
	}
	w.offset, w.filling, w.spare = w.offset+uint64(len(w.filling)), w.spare[:0], w.filling
	w.sending.Go(func() error {
		return u.client.callMasterService(u.ctx, rpcclient.MinkeService, "UploadFile", request, &pb.UploadFileResponse{})
	})
	return nil
}

func (w *uploadWriter) Close() error {
	if err := w.send(true); err != nil {
		return err
	}
	w.filling, w.spare = nil, nil
	return w.sending.Wait()
}
