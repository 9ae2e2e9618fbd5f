package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fault"
	"github.com/semel-go/semel/internal/store"
)

var noteScenarios = []Scenario{
	{Name: "commit", Summary: "The effect and its receipt appear together.", play: playCommit},
	{Name: "stale-version", Summary: "A write based on an old version is rejected.", play: playStaleVersion},
	{Name: "lost-reply", Summary: "A retry after a lost reply gets the saved result.", play: playLostReply},
	{Name: "rollback", Summary: "Without its receipt, the effect is undone.", play: playRollback},
	{Name: "key-mismatch", Summary: "One key cannot serve two requests.", play: playKeyMismatch},
	{Name: "scopes", Summary: "A key belongs to one caller and one purpose, and grants nothing.", play: playScopes},
}

func playCommit(r *run) {
	var n *notes
	var before state
	n = r.openNotes(fault.Env{Reach: func(p fault.Point) error {
		if p == fault.Handled {
			before = n.observe("waiting", "has written, not committed")
		}
		return nil
	}})
	result, receipt, err := n.rename.Do(r.ctx, demoCaller, demoKey, demoRename)
	checkError(r, "the rename succeeds", err, nil)
	check(r, "before the commit, others see no change", before, state{Note: teaNote})
	check(r, "the result", result, updatedNote)
	check(r, "the outcome", receipt.Outcome, semel.Applied)
	check(r, "one mutation and one receipt", n.observe("applied", "has committed"), renamedOnce())
}

func playStaleVersion(r *run) {
	n := r.openNotes(fault.Env{})
	n.observe("has read version 1", "idle")
	n.exec(`UPDATE notes SET title = 'Coffee note', version = 2`)
	n.observe("has read version 1", "has committed somebody else's write")
	_, _, err := n.rename.Do(r.ctx, demoCaller, demoKey, demoRename)
	var conflict *semel.Conflict
	if rejection, ok := errors.AsType[*semel.Rejection](err); ok {
		conflict = rejection.Conflict
	}
	check(r, "the caller learns both versions", conflict, &semel.Conflict{Expected: 1, Current: new(int64(2))})
	check(r, "the other write stays, and the rejection is the only receipt", n.observe("version conflict", "has changed 0 rows"), state{
		Note:     note{"tea", "Coffee note", 2},
		Receipts: []string{`rejected {"code":"version_conflict","detail":"expected version 1, found 2","conflict":{"expected":1,"current":2}}`},
	})
}

func playLostReply(r *run) {
	n := r.openNotes(fault.Env{})
	var requests atomic.Int32
	url := r.serve(func(w http.ResponseWriter, req *http.Request) {
		var in note
		if json.NewDecoder(req.Body).Decode(&in) != nil {
			return
		}
		result, receipt, _ := n.rename.Do(req.Context(), demoCaller, req.URL.Query().Get("key"), in)
		if requests.Add(1) == 1 {
			panic(http.ErrAbortHandler) // The socket closes with no answer.
		}
		_ = json.NewEncoder(w).Encode(reply{result, receipt.Replayed})
	})
	_, err := r.post(url+"?key="+demoKey, demoRename)
	check(r, "the first attempt gets no answer, so its outcome is unknown", err != nil && requests.Load() == 1, true)
	check(r, "yet it has committed", n.observe("unknown", "has committed; its reply was lost"), renamedOnce())
	answer, err := r.post(url+"?key="+demoKey, demoRename)
	r.need(err)
	check(r, "the retry gets the saved result", answer, reply{updatedNote, true})
	check(r, "one mutation and one receipt", n.observe("applied", "has replayed the receipt"), renamedOnce())
}

type reply struct {
	Result   note
	Replayed bool
}

// serve runs a handler on loopback until the scenario ends, and returns its URL.
func (r *run) serve(handler http.HandlerFunc) string {
	listener, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
	r.need(err)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	r.cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

func (r *run) post(url string, in note) (answer reply, err error) {
	body, _ := json.Marshal(in)
	req, err := http.NewRequestWithContext(r.ctx, http.MethodPost, url, bytes.NewReader(body))
	r.need(err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}

// breakReceipts makes storing a receipt's result fail on a NOT NULL constraint.
var breakReceipts = map[*store.Dialect][]string{
	store.SQLite: {
		`CREATE TRIGGER on_insert AFTER INSERT ON semel_receipts WHEN NEW.result IS NOT NULL BEGIN INSERT INTO mutations VALUES (NULL); END`,
		`CREATE TRIGGER on_update AFTER UPDATE ON semel_receipts BEGIN INSERT INTO mutations VALUES (NULL); END`,
	},
	store.Postgres: {
		`CREATE FUNCTION break() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO mutations VALUES (NULL); RETURN NULL; END'`,
		`CREATE TRIGGER on_update AFTER UPDATE ON semel_receipts FOR EACH ROW EXECUTE FUNCTION break()`,
	},
}

func playRollback(r *run) {
	n := r.openNotes(fault.Env{})
	s, err := store.Open(r.ctx, r.Audit)
	r.need(err)
	for _, statement := range breakReceipts[s.Dialect()] {
		n.exec(statement)
	}
	_, _, err = n.rename.Do(r.ctx, demoCaller, demoKey, demoRename)
	checkError(r, "the caller learns that it was not applied", err, semel.ErrNotApplied)
	check(r, "which is not unknown", errors.Is(err, semel.ErrUnknown), false)
	check(r, "the constraint was the cause", err != nil && strings.Contains(strings.ReplaceAll(strings.ToLower(err.Error()), "-", " "), "not null"), true)
	check(r, "no change and no receipt", n.observe("not applied", "could not store the receipt, and rolled back"), state{Note: teaNote})
}

// renamed returns the service after the rename has committed.
func (r *run) renamed() *notes {
	n := r.openNotes(fault.Env{})
	_, _, err := n.rename.Do(r.ctx, demoCaller, demoKey, demoRename)
	r.need(err)
	n.observe("applied", "has committed")
	return n
}

func playKeyMismatch(r *run) {
	n := r.renamed()
	result, receipt, err := n.rename.Do(r.ctx, demoCaller, demoKey, note{"tea", "Different note title", 1})
	checkError(r, "the second request is refused", err, semel.ErrMismatch)
	check(r, "and learns nothing of the first", result == note{} && receipt.Outcome == "", true)
	check(r, "the note and the receipt are unchanged", n.observe("mismatch", "has compared the fingerprints"), renamedOnce())
}

func playScopes(r *run) {
	n := r.renamed()
	private := semel.Define(n.ledger, "rename-private-note", renameNote)
	result, receipt, err := private.Do(r.ctx, demoCaller, demoKey, note{"tea", "Private note", 2})
	r.need(err)
	check(r, "another purpose is another operation", reply{result, receipt.Replayed}, reply{Result: note{"tea", "Private note", 3}})
	n.observe("applied under another purpose", "has committed")

	result, receipt, err = n.rename.Do(r.ctx, "caller-other", demoKey, note{"tea", "Other note", 3})
	r.need(err)
	check(r, "another caller's is another operation", reply{result, receipt.Replayed}, reply{Result: note{"tea", "Other note", 4}})
	before := n.observe("applied for another caller", "has committed")
	check(r, "three mutations and three receipts", [2]int{before.Mutations, len(before.Receipts)}, [2]int{3, 3})

	n.revoked.Store(demoCaller, true)
	result, receipt, err = n.rename.Do(r.ctx, demoCaller, demoKey, demoRename)
	checkError(r, "a revoked caller is refused", err, semel.ErrForbidden)
	check(r, "and sees no result", result == note{} && receipt.Outcome == "", true)
	check(r, "nothing changes", n.observe("forbidden", "has refused before any replay"), before)
}
