package main

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"

	"github.com/semel-go/semel"
)

// workload is what the callers send. The zero value is debits under new random keys.
type workload struct {
	kind    kind
	handler handler
	// hot sends every debit to one account.
	hot bool
	// body is the size in bytes of an order.
	body int
	// readers is the number of callers that read balances meanwhile.
	readers int
	// dated has the callers use dated keys.
	dated bool
}

// kind is what each request comes to.
type kind int

const (
	newWrites kind = iota
	replays
	rejections
	seals
	// fewRejections are new writes, of which one in a hundred is rejected.
	fewRejections
)

// replayedKeys is the number of writes that replays choose from.
const replayedKeys = 1000

func (w workload) newKey() string {
	if w.dated {
		return semel.NewKey()
	}
	return rand.Text()
}

func (l *load) newDebit() debit {
	d := debit{Account: mathrand.Int64N(accounts), Amount: 1 + mathrand.Int64N(100), Memo: l.contents.memo, Lines: l.contents.lines}
	if l.hot {
		d.Account = 0
	}
	if l.handler == transfer {
		d.Payee = new((d.Account + 1 + mathrand.Int64N(accounts-1)) % accounts)
	}
	return d
}

// write is a request that was applied.
type write struct {
	key string
	debit
}

// apply sends a write that is new.
func (l *load) apply(ctx context.Context, do doer, w write) error {
	err := do.write(ctx, w.key, w.debit)
	if err == nil {
		l.acknowledge(w.debit)
	}
	return err
}

// send sends the workload's next request, and checks its answer.
func (l *load) send(ctx context.Context, do doer) error {
	kind := l.kind
	if kind == fewRejections && mathrand.IntN(100) == 0 {
		kind = rejections
	}
	switch kind {
	case replays:
		w := l.originals[mathrand.IntN(len(l.originals))]
		return do.write(ctx, w.key, w.debit)
	case rejections:
		d := l.newDebit()
		d.Amount += startBalance
		return l.countReceipt(endsWith(errRejected, do.write(ctx, l.newKey(), d)))
	case seals:
		return l.countReceipt(do.seal(ctx, l.newKey()))
	default:
		return l.apply(ctx, do, write{l.newKey(), l.newDebit()})
	}
}

// endsWith returns nil if err is want.
func endsWith(want, err error) error {
	switch {
	case errors.Is(err, want):
		return nil
	case err == nil:
		return errors.New("a write was applied, and should have ended with " + want.Error())
	}
	return err
}
