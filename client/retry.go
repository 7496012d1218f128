package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/minkedb/minke/internal/concur"
	"github.com/minkedb/minke/internal/exception"
)

// lookAgain is the longest pause while a region or the master is away.
const lookAgain = 200 * time.Millisecond

// retry repeats try while its error may pass. Only a busy server is left alone for the whole
// of a long pause. Otherwise there are tries in between, which do not count, so that the end
// of an outage is noticed soon and yet Attempts lasts as long.
func (c *Client) retry(ctx context.Context, try func() error) error {
	var due time.Time
	attempts, pause, followed := 0, 20*time.Millisecond, false
	for {
		err := try()
		if !retryable(err) {
			return err
		}
		if now := time.Now(); !now.Before(due) {
			if attempts++; attempts >= c.config.Attempts {
				return fmt.Errorf("gave up after %d attempts: %w", attempts, err)
			}
			due, pause = now.Add(pause+rand.N(pause/8)), min(2*pause, 5*time.Second)
		}
		if !followed && errors.Is(err, exception.RegionMoved) {
			followed = true
			continue
		}
		wait := time.Until(due)
		if !inPlace(err) {
			wait = min(wait, lookAgain+rand.N(lookAgain/4))
		}
		if ended := concur.Sleep(ctx, wait); ended != nil {
			return fmt.Errorf("%w; the last attempt failed with: %w", ended, err)
		}
	}
}
