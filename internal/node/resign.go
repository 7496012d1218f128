package node

import (
	"context"
	"errors"
	"time"
)

// cutOffSessions is for how many session timeouts an active master may be unable to write.
const cutOffSessions = 3

// resignIfCutOff ends an active master that cannot write to HDFS while there is a standby,
// which perhaps can. ZooKeeper would keep it elected, with every recovery waiting for it.
func (p *masterProcess) resignIfCutOff(ctx context.Context) {
	patience := cutOffSessions * p.session.Timeout()
	var alarm *time.Timer
	alarm = time.AfterFunc(time.Hour, func() {
		if view, _ := p.session.View(); len(view.Masters) > 1 && ctx.Err() == nil {
			p.fail(errors.New("this master cannot write to HDFS, so a standby takes over"))
		} else if ctx.Err() == nil {
			alarm.Reset(p.session.Timeout())
		}
	})
	defer alarm.Stop()
	for alarm.Reset(patience); pause(ctx, p.session.Timeout(), nil); {
		if p.tryWriting() == nil {
			alarm.Reset(patience)
		}
	}
}
