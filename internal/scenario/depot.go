package scenario

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/semelhttp"
)

type stock struct {
	Available int64 `json:"available"`
	Version   int64 `json:"version"`
}

type reservation struct {
	Item     string `json:"item"`
	Quantity int64  `json:"quantity"`
	Version  int64  `json:"version"`
}

// depot is the service that lends equipment, and the network in front of it.
type depot struct {
	*run
	ledger  *semel.Ledger
	url     string
	service http.Handler

	mu sync.Mutex
	// requests holds those that reached it, but for look-ups and seals.
	requests []packet
	// mishap, if set, takes the place of the network for the next reserve.
	mishap func(http.ResponseWriter, packet)
	// beforeSeal, if set, is called as a seal arrives.
	beforeSeal func()
}

func (r *run) openDepot() *depot {
	for _, statement := range []string{
		`CREATE TABLE stock (item TEXT PRIMARY KEY, available BIGINT NOT NULL, version BIGINT NOT NULL)`,
		`INSERT INTO stock VALUES ('camera', 3, 0)`,
	} {
		_, err := r.Audit.ExecContext(r.ctx, statement)
		r.need(err)
	}
	ledger, err := semel.Open(r.ctx, r.DB, semel.Config{ManualPrune: true})
	r.need(err)
	r.cleanup(ledger.Close)
	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: func(*http.Request) (string, error) { return demoCaller, nil }})
	mux := http.NewServeMux()
	mux.Handle("POST /ops/reserve", semelhttp.Handle(receiver, semel.Define(ledger, "reserve", reserveStock), nil))
	mux.Handle("/receipts/", receiver.Receipts())
	mux.HandleFunc("GET /request", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"item":"camera","quantity":1}`) })
	mux.HandleFunc("GET /rules", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"most":2}`) })
	mux.HandleFunc("GET /stock", func(w http.ResponseWriter, req *http.Request) {
		s, err := cameras(req.Context(), r.DB)
		if err != nil {
			semelhttp.Error(w, req, err)
			return
		}
		fmt.Fprintf(w, `{"available":%d,"version":%d}`, s.Available, s.Version)
	})
	d := &depot{run: r, ledger: ledger, service: mux}
	d.url = r.serve(d.carry)
	return d
}

func cameras(ctx context.Context, db *sql.DB) (s stock, err error) {
	err = db.QueryRowContext(ctx, `SELECT available, version FROM stock WHERE item = 'camera'`).Scan(&s.Available, &s.Version)
	return s, err
}

func reserveStock(ctx context.Context, tx *sql.Tx, in reservation) (s stock, err error) {
	err = tx.QueryRowContext(ctx, `UPDATE stock SET available = available - $1, version = version + 1
		WHERE item = $2 AND version = $3 RETURNING available, version`, in.Quantity, in.Item, in.Version).Scan(&s.Available, &s.Version)
	err = semel.Guard(nil, err, in.Version, func() (current int64, err error) {
		if err = tx.QueryRowContext(ctx, `SELECT version FROM stock WHERE item = $1`, in.Item).Scan(&current); errors.Is(err, sql.ErrNoRows) {
			err = semel.Reject("unknown_item", "the depot has no such item")
		}
		return current, err
	})
	if err == nil && s.Available < 0 {
		err = semel.Reject("out_of_stock", "the depot has too few")
	}
	return s, err
}

// shelf is what an independent connection sees of the depot.
type shelf struct {
	stock
	// Receipts holds the outcome of each, oldest first.
	Receipts []string
}

func untouched() shelf { return shelf{stock: stock{3, 0}} }

func reservedOnce() shelf { return shelf{stock{2, 1}, []string{"applied"}} }

// observe records a step and returns the state at it.
func (d *depot) observe(caller, service string) (s shelf) {
	var err error
	s.stock, err = cameras(d.ctx, d.Audit)
	d.need(err)
	rows, err := d.Audit.QueryContext(d.ctx, `SELECT outcome FROM semel_receipts ORDER BY created_ns`)
	d.need(err)
	defer rows.Close()
	for rows.Next() {
		var outcome string
		d.need(rows.Scan(&outcome))
		s.Receipts = append(s.Receipts, outcome)
	}
	d.need(rows.Err())
	d.step(Step{caller, service, fmt.Sprintf("%d cameras, version %d", s.Available, s.Version), strings.Join(s.Receipts, "\n")})
	return s
}
