package master

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/minkedb/minke/internal/catalog"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/exception"
)

// A roster knows which region servers are alive. Its lock is taken inside edits of the
// catalog, so that a server which it has given up is given no region by a later edit.
type roster struct {
	mu sync.Mutex
	// members is nil until the roster has been told, and is replaced, never changed.
	members map[cluster.ServerName]*member
	// dead has the servers that can never be members again, and says of each whether
	// it is worth reporting, as one that left regions behind.
	dead map[cluster.ServerName]bool
	// logs has the servers that may have a log.
	logs map[cluster.ServerName]bool
	// answeredAt is when a member last began to answer. answered is then closed and replaced.
	answeredAt time.Time
	answered   chan struct{}
}

// set replaces the members, and returns the new ones.
func (r *roster) set(ctx context.Context, servers []cluster.Server) (added []*member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	members := make(map[cluster.ServerName]*member, len(servers))
	for _, s := range servers {
		name := s.Name()
		if _, dead := r.dead[name]; dead {
			continue
		}
		if members[name] = r.members[name]; members[name] == nil {
			members[name], r.logs[name] = newMember(ctx, s), true
			added = append(added, members[name])
		}
	}
	for name, old := range r.members {
		if members[name] == nil {
			old.leave()
		}
	}
	for name := range r.logs {
		if _, known := r.dead[name]; !known && members[name] == nil {
			r.dead[name] = false
		}
	}
	r.members = members
	return added
}

// all returns the members, or nil if the roster has not been told yet.
func (r *roster) all() map[cluster.ServerName]*member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.members
}

// sorted returns the members by name.
func (r *roster) sorted() []*member {
	return slices.SortedFunc(maps.Values(r.all()), func(a, b *member) int { return strings.Compare(a.key, b.key) })
}

// takers returns, by name, the members that can be given regions. Drained ones do
// only if there are no others: regions are better there than nowhere.
func (r *roster) takers(state *catalog.State) []*member {
	able := slices.DeleteFunc(r.sorted(), func(s *member) bool { return !s.able() })
	if willing := slices.DeleteFunc(slices.Clone(able), func(s *member) bool { return isDrained(state, s.Name()) }); len(willing) > 0 {
		return willing
	}
	return able
}

func isDrained(state *catalog.State, name cluster.ServerName) bool {
	return slices.Contains(state.Cluster().Drained, name)
}

// owner returns the member that a region is assigned to.
func (r *roster) owner(region *catalog.Region) (*member, error) {
	if region.State == catalog.Closed {
		return nil, wrongRegionState.New("region %s is not open", region.Encoded())
	}
	if s := r.all()[region.Server]; s != nil && region.State == catalog.Open {
		return s, nil
	}
	return nil, exception.IO.New("region %s is being recovered from server %s", region.Encoded(), region.Server)
}

func (r *roster) noteAnswer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.answered)
	r.answeredAt, r.answered = time.Now(), make(chan struct{})
}

func (r *roster) lastAnswer() (at time.Time, next <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answeredAt, r.answered
}

// awaitAble fails if no member can take regions, even after a while.
func (r *roster) awaitAble(patience time.Duration) error {
	for timeout := time.After(patience); ; {
		_, next := r.lastAnswer()
		for _, s := range r.all() {
			if s.able() {
				return nil
			}
		}
		select {
		case <-next:
		case <-timeout:
			return exception.ServerNotRunningYet.New("no region server is running")
		}
	}
}

// noteCrash records that a server has died with regions.
func (r *roster) noteCrash(name cluster.ServerName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dead[name], r.logs[name] = true, true
}

// crashed returns the servers that died with regions and have no successor at their address.
func (r *roster) crashed() (names []cluster.ServerName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := map[string]bool{}
	for name := range r.members {
		taken[name.Address()] = true
	}
	for name, reported := range r.dead {
		if r.dead[name] = reported && !taken[name.Address()]; r.dead[name] {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b cluster.ServerName) int { return strings.Compare(a.String(), b.String()) })
	return names
}

// forgive stops reporting a crashed server, and reports whether it was one.
func (r *roster) forgive(name cluster.ServerName) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.dead[name] {
		return false
	}
	r.dead[name] = false
	return true
}

// deadLogs returns the dead servers that may have a log.
func (r *roster) deadLogs() (names []cluster.ServerName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.logs {
		if _, dead := r.dead[name]; dead {
			names = append(names, name)
		}
	}
	return names
}

func (r *roster) forgetLog(name cluster.ServerName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.logs, name)
}
