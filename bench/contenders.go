package main

import "github.com/semel-go/semel/postgres"

// The peers that ratios refer to.
const byHandName, dbosName = "by hand", "DBOS"

func onLedger(name string, start starter) contender {
	return contender{name: name, start: start, receipts: semelReceipts}
}

func byHandAs(start starter) contender {
	return contender{name: byHandName, start: start, receipts: byHandReceipts}
}

// These run on either database.
var (
	semelGo    = onLedger("Semel", startOperation(openSemel, debitIn))
	semelServe = onLedger("semel serve", startSemelServe())
	middleware = onLedger("middleware", startServer("middleware"))
	semelMCP   = onLedger("semelmcp", startServer("semelmcp"))
	byHand     = byHandAs(startByHand)
	byHandHTTP = byHandAs(startServer("by hand"))
	byHandMCP  = byHandAs(startServer("MCP by hand"))
)

var (
	onSQLite = []contender{
		semelGo,
		byHand,
		{name: dbosName, start: startDBOS(oneTransaction)},
		ceiling,
	}
	ceiling = contender{name: "no receipts", start: startCeiling, repeats: true}

	onPostgres = []contender{
		onLedger("Semel, *sql.Tx", startOperation(postgres.Open, debitIn)),
		onLedger("Semel, pgx.Tx", startOperation(postgres.Open, debitInPgx)),
		onLedger("Semel, lanes, *sql.Tx", startOperation(postgres.Open, debitIn, inLanes)),
		onLedger("Semel, lanes, pgx.Tx", startOperation(postgres.Open, debitInPgx, inLanes)),
		onLedger("Semel, foreign *sql.DB", startOperation(openForeign, debitIn)),
		byHand,
		{name: dbosName, start: startDBOSPostgres(oneTransaction)},
	}
)
