// Package semel makes writes safe to retry.
//
// An operation's effect and its receipt commit in one transaction, in the application's
// own SQLite or PostgreSQL database. However often a request is sent, it changes the
// database once at most, and every repeat gets the first answer.
//
//	ledger, err := semel.Open(ctx, db, semel.Config{})
//
//	reserve := semel.Define(ledger, "reserve", func(ctx context.Context, tx *sql.Tx, in Order) (Stock, error) {
//		// Ordinary SQL. Return semel.Reject(...) for a final no.
//	})
//
//	stock, receipt, err := reserve.Do(ctx, caller, key, order)
//
// A caller that got no answer sends the same request again, or calls [Ledger.Seal] to
// learn the outcome and close the door on a late attempt.
package semel
