package region

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/minkedb/minke/compaction"
	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/scan"
)

// NeedsCompaction reports whether the policy picks a merge in the family with that index.
func (r *Region) NeedsCompaction(family int, policy compaction.Policy) bool {
	v := r.view.Load()
	if v == nil {
		return false
	}
	from, to := r.pick(family, v.stores[family].files, policy)
	return from < to
}

func (r *Region) pick(family int, files []*file, policy compaction.Policy) (from, to int) {
	sizes := make([]int64, len(files))
	for i, f := range files {
		sizes[i] = f.Size
	}
	return policy.For(r.table, r.table.Families[family]).Pick(sizes)
}

// CompactMinor does the merge that the policy picks in the family, if any.
func (r *Region) CompactMinor(family int, policy compaction.Policy) error {
	return r.compact(family, false, func(files []*file) (int, int) { return r.pick(family, files, policy) })
}

// CompactMajor rewrites all the family's files as one, without what is deleted.
func (r *Region) CompactMajor(family int) error {
	return r.compact(family, true, func(files []*file) (int, int) { return 0, len(files) })
}

func (r *Region) compact(index int, major bool, pick func([]*file) (from, to int)) error {
	r.compacting.Lock()
	defer r.compacting.Unlock()
	if err := r.commit(nil); err != nil {
		return err
	}
	v := r.view.Load()
	if v == nil {
		return r.notServing()
	}
	// Only a compaction takes files away, so they stay open and in their places.
	files := v.stores[index].files
	from, to := pick(files)
	if from == to && !major {
		return nil
	}

	family, inputs := r.table.Families[index], files[from:to]
	job := scan.Rewrite{
		Family: family, Now: r.host.Now(), ReadPoint: r.scanners.oldest(r),
		Major: len(inputs) == len(files), EarliestPut: cell.Latest,
	}
	edit := cluster.StoreEdit{Family: string(family.Name)}
	var sources scan.Store
	var options hfile.WriterOptions
	for _, f := range slices.Backward(inputs) {
		info, source := f.reader.Info(), new(hfile.Iterator)
		source.Reset(f.reader, hfile.ReadOptions{})
		sources = scan.Store{Sources: append(sources.Sources, source), FamilyMarkers: sources.FamilyMarkers || info.FamilyMarkers}
		options.Tags, options.MaxSeq = options.Tags || info.HasTags, max(options.MaxSeq, f.MaxSeq)
		job.EarliestPut, edit.Replaced = min(job.EarliestPut, info.EarliestPut), slices.Insert(edit.Replaced, 0, f.File)
	}
	output, err := r.rewrite(job, sources, options, func() error {
		if r.closing.Load() {
			return r.notServing()
		}
		runtime.Gosched() // requests go first
		return nil
	})
	if err != nil {
		return fmt.Errorf("compacting region %s: %w", r, err)
	}
	if edit.Added = slicesOf(output); major {
		edit.MajorCompactedAt = r.host.Now()
	}
	return r.commit(&change{edit: cluster.Edit{Stores: []cluster.StoreEdit{edit}}, added: []*file{output}, apply: func(stores []store) {
		s := &stores[index]
		s.files, s.majorCompactedAt = slices.Delete(slices.Clone(s.files), from, to), max(s.majorCompactedAt, edit.MajorCompactedAt)
		if output != nil {
			s.files = slices.Insert(s.files, from, output)
		}
		for _, f := range inputs {
			f.replaced.Store(true)
		}
	}})
}
