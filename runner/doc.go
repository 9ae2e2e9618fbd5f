// Package runner makes calls that survive crashes, and never takes "no answer" for "no".
//
// A [Tool] is something to call: a Go function, a ledger's operation, an HTTP endpoint. Each
// call's key and bytes are in the journal before it is sent. A [Task] is Go code that makes
// named calls; when it runs again, finished steps return their stored results.
//
//	r, err := runner.Open(ctx, db, runner.Config{})
//	charge := runner.Register(r, runner.Tool[Payment, Charge]{Name: "charge", Kind: runner.Keyed, Target: provider})
//	pay := runner.Define(r, "pay", runner.Budget{}, func(ctx context.Context, run *runner.Run, p Payment) (Charge, error) {
//		return charge.Call(ctx, run, "charge", p)
//	})
//	go r.Work(ctx)
//
//	result, err := pay.Run(ctx, owner, "order-17", payment)
//
// [Tool.Enqueue] puts a call in the outbox, [DefineAgent] lets a policy choose a task's calls,
// and [DefineOperation] puts a task behind an operation.
package runner
