package wire

import (
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/semel-go/semel"
)

// receiptDocument is the answer of a look-up or a seal. It never holds the result.
type receiptDocument struct {
	Caller  string        `json:"caller"`
	Purpose string        `json:"purpose"`
	Key     string        `json:"key"`
	Outcome semel.Outcome `json:"outcome"`
	Time    time.Time     `json:"time,omitzero"`
	Calls
}

// ReceiptJSON returns the answer of a look-up or a seal.
func ReceiptJSON(r semel.Receipt, calls Calls) ([]byte, error) {
	return json.Marshal(receiptDocument{r.Caller, r.Purpose, r.Key, r.Outcome, r.Time, calls})
}

// Query returns the query's parameters. URL.Query would drop the malformed ones.
func Query(r *http.Request) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, InvalidRequest.New("the query is malformed: %v", err)
	}
	return query, nil
}

// Receipt answers a look-up or, with seal, a seal, for a purpose that is served here.
func Receipt(w http.ResponseWriter, r *http.Request, ledger *semel.Ledger, outbox Outbox, caller, purpose string, seal bool) error {
	method, ask := http.MethodGet, ledger.Lookup
	if seal {
		method, ask = http.MethodPost, ledger.Seal
	}
	if err := Allow(w, r, method); err != nil {
		return err
	}
	if err := CheckScope(r, caller, purpose); err != nil {
		return err
	}
	query, err := Query(r)
	if err != nil {
		return err
	}
	if !query.Has("key") {
		return MissingKey.New("name the key in the query, as ?key=")
	}
	// A stray & has cut the key short, and the answer would be about another one.
	if len(query) > 1 {
		return InvalidRequest.New("the query takes only key, percent-encoded")
	}
	key, err := oneKey(query["key"])
	if err != nil {
		return err
	}
	receipt, err := ask(r.Context(), semel.Scope{Caller: caller, Purpose: purpose, Key: key})
	if err != nil {
		return err
	}
	body, err := ReceiptJSON(receipt, outbox.Of(r.Context(), receipt))
	if err == nil {
		Send(w, http.StatusOK, "application/json", body)
	}
	return err
}

// Allow refuses any method but the one given. HEAD passes for GET.
func Allow(w http.ResponseWriter, r *http.Request, method string) error {
	if r.Method == method || r.Method == http.MethodHead && method == http.MethodGet {
		return nil
	}
	w.Header().Set("Allow", method)
	return WrongMethod.New("this path takes %s", method)
}
