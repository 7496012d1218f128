package faults

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

// A state is a row: the id of its value and its counter. Zero is absent.
type state struct{ value, count int64 }

type kind uint8

const (
	get kind = iota
	put
	remove
	checkAndPut
	increment
	scanned
)

func (k kind) String() string {
	return [...]string{"get", "put", "delete", "check-and-put", "increment", "scanned row"}[k]
}

// An operation is one attempt at a call to one row.
type operation struct {
	client string
	kind   kind
	// argument is the id of the value to put, or the amount to add.
	argument, expected int64

	// unknown says that no answer came. Otherwise got and applied are the answer.
	unknown, applied bool
	got              state
	called, returned time.Duration
}

func (o operation) String() string {
	text := o.kind.String()
	answer := fmt.Sprintf("value %d, count %d", o.got.value, o.got.count)
	switch o.kind {
	case put:
		text, answer = fmt.Sprintf("put %d", o.argument), "done"
	case remove:
		answer = "done"
	case checkAndPut:
		text, answer = fmt.Sprintf("put %d if %d", o.argument, o.expected), fmt.Sprint(o.applied)
	case increment:
		text, answer = fmt.Sprintf("add %d", o.argument), fmt.Sprint(o.got.count)
	}
	if o.unknown {
		answer = "unknown"
	}
	return fmt.Sprintf("%9.4f to %9.4f s  %-12s %s: %s", o.called.Seconds(), o.returned.Seconds(), o.client, text, answer)
}

// apply returns whether a row in state s can give the operation's answer, and its next state.
func (o *operation) apply(s state) (bool, state) {
	switch o.kind {
	case put:
		s.value = o.argument
		return true, s
	case remove:
		return true, state{}
	case checkAndPut:
		matches := s.value == o.expected
		if matches {
			s.value = o.argument
		}
		return o.unknown || o.applied == matches, s
	case increment:
		s.count += o.argument
		return o.unknown || o.got.count == s.count, s
	default:
		return o.got == s, s
	}
}

var rowModel = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(s, input, _ any) (bool, any) { return input.(*operation).apply(s.(state)) },
}

// checkRow decides whether a row's history is linearizable.
func checkRow(history []operation) porcupine.CheckResult {
	// A failed write may never have landed, so an order that does without some is an order for all.
	// It is far quicker to find without the puts that nobody saw, and without repeated attempts.
	seen := map[int64]bool{}
	for _, o := range history {
		seen[o.got.value] = true
		seen[o.expected] = seen[o.expected] || o.applied
	}
	attempted := map[operation]bool{}
	likely := slices.DeleteFunc(slices.Clone(history), func(o operation) bool {
		if !o.unknown {
			return false
		}
		call := operation{client: o.client, kind: o.kind, argument: o.argument}
		repeated := attempted[call]
		attempted[call] = true
		return repeated || (o.kind == put || o.kind == checkAndPut) && !seen[o.argument]
	})
	if len(likely) < len(history) && search(likely) == porcupine.Ok {
		return porcupine.Ok
	}
	return search(history)
}

func search(history []operation) porcupine.CheckResult {
	calls := make([]porcupine.Operation, len(history))
	for i := range history {
		o := &history[i]
		calls[i] = porcupine.Operation{Input: o, Call: int64(o.called), Return: int64(o.returned)}
		if o.unknown {
			// To take effect after everything else is to have had none.
			calls[i].Return = math.MaxInt64
		}
	}
	return porcupine.CheckOperationsTimeout(rowModel, calls, 2*time.Minute)
}

func TestCheckerTellsRightFromWrong(t *testing.T) {
	read := func(value, count int64) operation { return operation{kind: get, got: state{value, count}} }
	first, second := operation{kind: put, argument: 1}, operation{kind: put, argument: 2}
	maybe := operation{kind: put, argument: 3, unknown: true}
	add := operation{kind: increment, argument: 5, got: state{count: 5}}
	swap := func(expected int64, applied bool) operation {
		return operation{kind: checkAndPut, argument: 4, expected: expected, applied: applied}
	}
	for want, histories := range map[porcupine.CheckResult]map[string][]operation{
		porcupine.Ok: {
			"every kind":                           {first, add, swap(2, false), swap(1, true), read(4, 5), {kind: remove}, read(0, 0)},
			"a failed put that never lands":        {first, maybe, read(1, 0)},
			"a failed put that only a check shows": {first, maybe, swap(1, false)},
			"a failed put that lands late":         {maybe, first, read(1, 0), read(3, 0)},
		},
		porcupine.Illegal: {
			"a lost write":                  {first, read(0, 0)},
			"a stale read":                  {first, second, read(1, 0), read(2, 0)},
			"a gap in a scan":               {first, {kind: scanned}},
			"a deleted row that is back":    {first, {kind: remove}, read(1, 0)},
			"an increment that counts two":  {add, read(0, 10)},
			"a check that should fail":      {first, swap(2, true)},
			"a check that should pass":      {first, swap(1, false)},
			"a failed put that lands twice": {maybe, read(3, 0), first, read(3, 0)},
			"a put that is seen, then lost": {first, maybe, read(3, 0), read(1, 0)},
		},
	} {
		for name, history := range histories {
			for i := range history {
				history[i].called, history[i].returned = time.Duration(2*i), time.Duration(2*i+1)
			}
			require.Equal(t, want, checkRow(history), name)
		}
	}
}
