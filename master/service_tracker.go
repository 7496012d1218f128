package master

import (
	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/master/internal/descriptor"
)

// A store file tracker is how HBase lists a family's files. Here the catalog does, so the
// choice is only kept in the descriptor, where it counts if the table goes back to HBase.

func (s service) modifyTableStoreFileTracker(r *pb.ModifyTableStoreFileTrackerRequest) (*pb.ModifyTableStoreFileTrackerResponse, error) {
	id, err := s.m.run(nonceOf(r), s.m.alterEnabled(r.GetTable_Name().Schema(), func(t *schema.Table) (err error) {
		t.Attributes, err = descriptor.WithTracker(t.Attributes, r.GetDstSft())
		return err
	}))
	return &pb.ModifyTableStoreFileTrackerResponse{ProcId: &id}, err
}

func (s service) modifyColumnStoreFileTracker(r *pb.ModifyColumnStoreFileTrackerRequest) (*pb.ModifyColumnStoreFileTrackerResponse, error) {
	id, err := s.m.run(nonceOf(r), s.m.alterEnabled(r.GetTable_Name().Schema(), func(t *schema.Table) (err error) {
		i := t.FamilyIndex(r.GetFamily())
		if i < 0 {
			return t.NoSuchFamily(r.GetFamily())
		}
		t.Families[i] = new(*t.Families[i])
		t.Families[i].Attributes = descriptor.WithoutTracker(t.Families[i].Attributes)
		t.Families[i].Configuration, err = descriptor.WithTracker(t.Families[i].Configuration, r.GetDstSft())
		return err
	}))
	return &pb.ModifyColumnStoreFileTrackerResponse{ProcId: &id}, err
}

// alterEnabled is alter for a table that must be enabled.
func (m *Master) alterEnabled(name schema.TableName, edit func(*schema.Table) error) operation {
	return m.change(name, "alter", func(e *catalog.Edit, t catalog.Table) error {
		if t.State != catalog.Enabled {
			return wrongState(exception.TableNotEnabled, &t)
		}
		return m.alter(name, edit).record(e)
	})
}
