package catalog

import (
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/record"
)

// storesField is the number that Stores have in any record.
const storesField = 11

// Stores are a region's stores, kept as they are on disk: a third of the size of a map,
// with nothing in them for the garbage collector to follow. The zero value has none,
// and equal stores are ==.
type Stores struct{ packed string }

func storeMap(stores *map[string]cluster.Store, c *record.Codec) {
	record.Dictionary(c, storesField, stores, record.Store)
}

// PackStores takes stores by family.
func PackStores(stores map[string]cluster.Store) Stores {
	return Stores{string(record.Encode(make([]byte, 0, 512), &stores, storeMap))}
}

// Unpack returns the stores by family. The caller owns all of the result, which is not nil.
func (s Stores) Unpack() map[string]cluster.Store {
	stores := map[string]cluster.Store{}
	_ = record.Decode([]byte(s.packed), &stores, storeMap) // checked when it was read
	return stores
}

type familyStore struct {
	family string
	store  cluster.Store
}

var storeList = record.Skimmer[[]familyStore]{Fields: func(list *[]familyStore, c *record.Codec) {
	record.List(c, storesField, list, func(f *familyStore, c *record.Codec) {
		record.Text(c, 1, &f.family)
		record.Store(&f.store, c)
	})
}}

func (s *Stores) field(c *record.Codec) {
	record.Packed(c, storesField, &s.packed, func(packed string) error { return storeList.Skim(packed, func(*[]familyStore) {}) })
}

// eachFile goes by family, and oldest first. A path that is kept keeps all of the stores in memory.
func (s Stores) eachFile(visit func(string)) {
	_ = storeList.Skim(s.packed, func(list *[]familyStore) { // checked when it was read
		for _, f := range *list {
			for i := range f.store.Slices {
				visit(f.store.Slices[i].File)
			}
		}
	})
}
