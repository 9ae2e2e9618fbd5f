package runner_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/sqlite"
)

// provider keeps a charge for each key, and loses its first reply.
type provider struct{ charges map[string]string }

func (p provider) charge(_ context.Context, attempt runner.Attempt, cents int) (string, error) {
	if id, ok := p.charges[attempt.Key]; ok {
		return id, nil
	}
	p.charges[attempt.Key] = fmt.Sprintf("charge %d of %d cents", len(p.charges)+1, cents)
	return "", errors.New("the reply was lost")
}

// A keyed call is sent again under its key, and a finished task repeats its answer.
func Example() {
	ctx, bank := context.Background(), provider{map[string]string{}}
	r, closeJournal := openJournal(ctx)
	defer closeJournal()

	charge := runner.Register(r, runner.Tool[int, string]{
		Name: "charge", Func: bank.charge, Kind: runner.Keyed, KeyTTL: 24 * time.Hour,
	})
	pay := runner.Define(r, "pay", runner.Budget{}, func(ctx context.Context, run *runner.Run, cents int) (string, error) {
		return charge.Call(ctx, run, "charge", cents)
	})
	result, err := pay.Run(ctx, "ada", "order-17", 500)
	fmt.Println(result, err)

	fmt.Println(pay.Run(ctx, "ada", "order-17", 500))
	fmt.Println("charges:", len(bank.charges))
	// Output:
	// charge 1 of 500 cents <nil>
	// charge 1 of 500 cents <nil>
	// charges: 1
}

// An unsafe call that has lost its reply is never sent again. An operator finds out what it did.
func ExampleRunner_Settle() {
	ctx, bank := context.Background(), provider{map[string]string{}}
	r, closeJournal := openJournal(ctx)
	defer closeJournal()
	charge := runner.Register(r, runner.Tool[int, string]{Name: "charge", Func: bank.charge})
	pay := runner.Define(r, "pay", runner.Budget{}, func(ctx context.Context, run *runner.Run, cents int) (string, error) {
		return charge.Call(ctx, run, "charge", cents)
	})

	_, err := pay.Run(ctx, "ada", "order-17", 500)
	fmt.Println("unknown:", errors.Is(err, runner.ErrUnknown))

	stuck := value(r.Calls(ctx, runner.CallFilter{Stuck: true}))
	decision := runner.Decision{By: "on-call", Reason: "it is on the provider's dashboard"}
	value(r.Settle(ctx, stuck[0].Key, runner.Applied, []byte(`"charge 1"`), decision))
	fmt.Println(pay.Run(ctx, "ada", "order-17", 500))
	// Output:
	// unknown: true
	// charge 1 <nil>
}

func openJournal(ctx context.Context) (*runner.Runner, func()) {
	folder := value(os.MkdirTemp("", "example"))
	db := value(sqlite.Open(filepath.Join(folder, "journal.db")))
	r, err := runner.Open(ctx, db, runner.Config{})
	if err != nil {
		log.Panic(err)
	}
	return r, func() {
		_ = db.Close()
		_ = os.RemoveAll(folder)
	}
}

func value[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}
