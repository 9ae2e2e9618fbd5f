package semelhttp_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

func TestStatusDecides(t *testing.T) {
	eachSite(t, func(s *site) {
		s.route("order", func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			status, _ := strconv.Atoi(string(body))
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(status)
			fmt.Fprint(w, "run \x00\xff", s.runs.Load())
		})
		for outcome, statuses := range map[string][]int{
			"applied":  {200, 201, 202, 204, 303},
			"rejected": {400, 402, 404, 406, 409, 412, 422},
			"":         {301, 302, 307, 401, 403, 408, 425, 429, 500, 503},
		} {
			for _, status := range statuses {
				key := fmt.Sprint(status)
				first := s.want(s.Write("order", key, key), status, "").Fresh(outcome)
				again := s.want(s.Write("order", key, key), status, "").Has("Semel-Outcome", outcome)
				if saved := outcome != ""; (again.Body == first.Body) != saved || (again.Header.Get("Idempotent-Replayed") == "true") != saved {
					s.T.Errorf("%d: first %q, then %q with %v", status, first.Body, again.Body, again.Header)
				}
			}
		}
		s.wantRows(5, 12)
	})
}

func TestRejectionCanKeepItsWrites(t *testing.T) {
	eachSite(t, func(s *site) {
		s.route("charge", func(w http.ResponseWriter, r *http.Request) {
			semelhttp.KeepWrites(r.Context())
			http.Error(w, "declined", http.StatusPaymentRequired)
		})
		s.route("typed", func(w http.ResponseWriter, r *http.Request) {
			semelhttp.Error(w, r, &semel.Rejection{Code: "declined", Detail: "no funds", KeepWrites: true})
		})
		s.want(s.Write("charge", "k", ""), 402, "declined").Fresh("rejected")
		s.want(s.Write("charge", "k", ""), 402, "declined").Has("Idempotent-Replayed", "true")
		first := s.Write("typed", "k", "").Rejected("declined")
		s.Write("typed", "k", "").Replays(first)
		s.wantRows(2, 2)
	})
}

func TestSecretsAreNeverStoredOrReplayed(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	secrets := []string{"Set-Cookie", "Authorization", "X-Auth-Token", "X-Api-Key", "X-CSRF-Token", "X-AccessToken", "X-SessionId", "X-Credentials"}
	inner := s.ordering("order", semelhttp.Options{}, func(w http.ResponseWriter, r *http.Request) {
		for _, name := range secrets {
			w.Header().Set(name, "hunter2")
		}
		w.Header().Set("Location", "/orders/1")
		w.Header().Set("Semel-Outcome", "sealed")
		w.Header().Set("Saw-Encoding", "["+r.Header.Get("Accept-Encoding")+"]")
		w.WriteHeader(http.StatusCreated)
		w.Header().Set("Too-Late", "yes")
	})
	s.mux.HandleFunc("/ops/order", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Request-Id", r.Header.Get("Request-Id"))
		inner.ServeHTTP(w, r)
	})
	for id, secret := range []string{"hunter2", ""} {
		a := s.With("Cookie", "hunter2").With("Request-Id", fmt.Sprint(id)).Write("order", "k", "")
		a.Has("Location", "/orders/1").Has("Request-Id", fmt.Sprint(id)).Has("Semel-Outcome", "applied").Has("Too-Late", "").Has("Saw-Encoding", "[]")
		for _, name := range secrets {
			a.Has(name, secret)
		}
	}
	if stored := testdb.Value[string](t, s.audit, `SELECT result FROM semel_receipts`); strings.Contains(stored, "hunter2") || !strings.Contains(stored, "/orders/1") {
		t.Errorf("stored: %s", stored)
	}
}

func TestNothingLeavesBeforeTheCommit(t *testing.T) {
	eachSite(t, func(s *site) {
		escape := func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "it worked")
			if err := http.NewResponseController(w).Flush(); err != nil {
				s.T.Errorf("flush: %v", err)
			}
			if _, _, err := http.NewResponseController(w).Hijack(); !errors.Is(err, http.ErrNotSupported) {
				s.T.Errorf("hijack: %v", err)
			}
		}
		for name, then := range map[string]http.HandlerFunc{
			"panic":    func(http.ResponseWriter, *http.Request) { panic("secret") },
			"abort":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			"large":    func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 5000)) },
			"status":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(0) },
			"rollback": func(_ http.ResponseWriter, r *http.Request) { _ = semelhttp.Tx[*sql.Tx](r.Context()).Rollback() },
		} {
			s.route(name, func(w http.ResponseWriter, r *http.Request) { escape(w, r); then(w, r) })
			if a := s.Write(name, "k", "").Problem(500, "not_applied", "retry_same_key"); strings.Contains(a.Body, "secret") {
				s.T.Errorf("%s: the cause leaked: %v", name, a)
			}
		}
		s.wantRows(0, 0)

		s.route("flush", escape)
		s.route("silent", func(http.ResponseWriter, *http.Request) {})
		s.want(s.Write("flush", "k", ""), 200, "it worked").Fresh("applied")
		s.want(s.Write("silent", "k", ""), 200, "").Fresh("applied")
		s.wantRows(2, 2)
	})
}

func TestHandlerThatCommits(t *testing.T) {
	eachSite(t, func(s *site) {
		s.route("order", func(w http.ResponseWriter, r *http.Request) {
			_ = semelhttp.Tx[*sql.Tx](r.Context()).Commit()
			created(w, r)
		})
		for range 2 {
			if a := s.Write("order", "k", ""); s.Tuned {
				a.Problem(500, "not_applied", "retry_same_key")
				s.wantRows(0, 0)
			} else {
				a.Problem(410, "result_expired", "stop").Has("Semel-Outcome", "applied")
				s.wantRows(1, 1)
			}
		}
	})
}

func TestHangUpSavesNothing(t *testing.T) {
	eachSite(t, func(s *site) {
		entered, left := make(chan struct{}), make(chan struct{})
		inner := s.ordering("order", semelhttp.Options{}, func(_ http.ResponseWriter, r *http.Request) {
			close(entered)
			<-r.Context().Done() // Returning with no status would otherwise mean 200.
		})
		s.mux.HandleFunc("/ops/order", func(w http.ResponseWriter, r *http.Request) {
			defer close(left)
			inner.ServeHTTP(w, r)
		})
		upload := s.BeginUpload("order", "k", 2)
		upload.Send("{}")
		servertest.Await(s.T, entered)
		upload.Close()
		servertest.Await(s.T, left)
		s.Seal("order", "k").Receipt("sealed")
		s.wantRows(0, 1)
	})
}

func TestUploadHoldsNoTransaction(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) { checkUploads(newSite(t, d, semelhttp.Config{MaxBody: 10})) })
}

func checkUploads(s *site) {
	s.route("order", created)
	slow := s.BeginUpload("order", "slow", 2)
	slow.Send("{")
	s.want(s.Write("order", "quick", ""), 201, "")
	s.Write("order", "large", "12345678901").Refused(413, "too_large")
	s.With("Idempotency-Key", "chunked").Send("POST", "/ops/order", io.MultiReader(strings.NewReader("12345678901"))).Refused(413, "too_large")
	s.wantRows(1, 1)
	slow.Send("}")
	s.want(slow.Answer(), 201, "")
}

func TestRedirectOfTheMuxSavesNothing(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	inner := http.NewServeMux()
	inner.HandleFunc("POST /ops/order/", created)
	s.mux.Handle("/ops/", s.receiver.Middleware("order", semelhttp.Options{})(inner))
	s.want(s.Write("order", "k", ""), 307, "").Fresh("")
	s.want(s.Write("order/", "k", ""), 201, "").Fresh("applied")
}

func TestCollisionRunsTheHandlerAgainFromTheStart(t *testing.T) {
	eachSite(t, func(s *site) {
		s.route("order", func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if s.runs.Load() == 1 {
				w.Header().Set("Stale", "yes")
				semelhttp.Error(w, r, &store.Error{Class: store.Retry, Reason: "collided"})
				return
			}
			_, _ = w.Write(body)
		})
		s.want(s.Write("order", "k", "the whole body"), 200, "the whole body").Fresh("applied").Has("Stale", "")
		s.wantRows(1, 1)
	})
}

func TestErrorReplacesAWrittenSuccess(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	for name, err := range map[string]error{"fail": errors.New("broken"), "reject": semel.Reject("declined", "no funds")} {
		s.route(name, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "it worked")
			semelhttp.Error(w, r, err)
		})
	}
	s.Write("fail", "k", "").Problem(500, "not_applied", "retry_same_key")
	s.Write("reject", "k", "").Rejected("declined")
	s.wantRows(0, 1)
}

func TestChainThatCannotRunAgainSavesNothing(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	s.mux.Handle("/ops/order", s.receiver.Middleware("order", semelhttp.Options{})(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.runs.Add(1) == 1 {
			semelhttp.Tx[*sql.Tx](r.Context())
			semelhttp.Error(w, r, &store.Error{Class: store.Retry, Reason: "collided"})
		}
	})))
	s.Write("order", "k", "").Problem(500, "not_applied", "retry_same_key").Says("could not be run again")
	s.wantRows(0, 0)
}

func TestIsolationLevelsWithEitherTransaction(t *testing.T) {
	testdb.Where(t, func(d testdb.Database) bool { return d.Postgres && d.Tuned }, func(t *testing.T, d testdb.Database) {
		s := newSite(t, d, semelhttp.Config{})
		testdb.Exec(t, s.audit, `INSERT INTO orders VALUES (0)`)
		for round, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable} {
			purpose := fmt.Sprint("count", round)
			s.mux.Handle("/ops/"+purpose, s.receiver.Middleware(purpose, semelhttp.Options{Isolation: level})(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				const count = `UPDATE orders SET n = n + 1 RETURNING current_setting('transaction_isolation')`
				var seen string
				var err error
				if ctx := r.Context(); r.Header.Get("User") == "0" {
					err = semelhttp.Tx[pgx.Tx](ctx).QueryRow(ctx, count).Scan(&seen)
				} else {
					err = semelhttp.Tx[*sql.Tx](ctx).QueryRowContext(ctx, count).Scan(&seen)
				}
				if err != nil { // As careless handlers do, which must not make a collision final.
					w.WriteHeader(http.StatusBadRequest)
				}
				fmt.Fprint(w, seen)
			})))
			var callers sync.WaitGroup
			for i := range 24 {
				callers.Go(func() {
					s.want(s.With("User", fmt.Sprint(i%2)).Write(purpose, fmt.Sprint(i), ""), 200, strings.ToLower(level.String()))
				})
			}
			callers.Wait()
		}
		if n := testdb.Value[int](t, s.audit, `SELECT n FROM orders`); n != 72 {
			t.Errorf("counted %d, want 72", n)
		}
	})
}

func TestKeylessRollOut(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{AllowKeyless: true})
	s.route("order", created)
	s.route("refuse", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusConflict) })
	for range 2 {
		s.want(s.Send("POST", "/ops/order", nil), 201, "").Fresh("")
		s.want(s.Send("POST", "/ops/refuse", nil), 409, "no").Fresh("")
		s.want(s.Write("order", "k", ""), 201, "").Has("Semel-Outcome", "applied")
	}
	s.Write("order", "", "").Refused(400, "invalid_key")
	s.wantRows(3, 1)
}

func TestProtocolAroundTheHandler(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	s.route("order", created)
	s.mux.Handle("/read", s.receiver.Middleware("a/b", semelhttp.Options{})(http.HandlerFunc(created)))
	s.mux.Handle("/api/", s.receiver.Receipts())

	s.Send("POST", "/ops/order", nil).Refused(400, "missing_key")
	s.With("Semel-Purpose", "other").Write("order", "k", "").Refused(400, "wrong_scope")
	if a := s.With("User", "stranger").Write("order", "k", "").Refused(401, "unauthenticated"); strings.Contains(a.Body, "secret") {
		t.Errorf("the cause leaked: %v", a)
	}
	s.With("User", "stranger").Lookup("nothing", "k").Refused(401, "unauthenticated")
	s.Seal("nothing", "k").Refused(404, "unknown_operation")
	s.Get("/receipts/order/more?key=k").Refused(404, "unknown_operation")
	s.want(s.Get("/read"), 201, "").Fresh("")
	s.wantRows(0, 0)

	s.want(s.Write("order", `"k"`, ""), 201, "")
	s.Get("/api/v1/receipts/order?key=k").Receipt("applied")
	s.Lookup("a%2Fb", "k").Receipt("absent")
	s.With("User", "other").Seal("order", "k").Receipt("sealed")
	s.With("User", "other").Write("order", "k", "").Problem(410, "sealed", "use_new_key").Fresh("sealed")
	s.revoked.Store(true)
	s.Write("order", "k", "").Refused(403, "forbidden")
	s.Lookup("order", "k").Refused(403, "forbidden")
	s.wantRows(1, 2)
}

func TestFailureAfterASuccessStatusSavesNothing(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	s.route("order", func(w http.ResponseWriter, r *http.Request) {
		defer func() { // As a router's recovery does, if it is inside the middleware.
			if recover() != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}()
		created(w, r)
		panic("before the order's second write")
	})
	s.Write("order", "k", "").Problem(500, "not_applied", "retry_same_key").Says("201 and then 500")
	s.route("refuse", func(w http.ResponseWriter, r *http.Request) {
		created(w, r)
		http.Error(w, "out of stock", http.StatusConflict)
	})
	s.Write("refuse", "k", "").Problem(500, "not_applied", "retry_same_key").Says("201 and then 409")
	s.wantRows(0, 0)
}

func TestErrorReplacesAResponseOfItsOwnStatus(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	s.route("order", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "a draft", http.StatusConflict)
		semelhttp.Error(w, r, semel.Reject("declined", "no funds"))
	})
	s.Write("order", "k", "").Rejected("declined")
	s.wantRows(0, 1)
}

func TestWrappedErrorOfIfMatchKeepsItsStatus(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	handler := func(w http.ResponseWriter, r *http.Request) {
		_, err := semelhttp.IfMatch(r)
		semelhttp.Error(w, r, fmt.Errorf("renaming: %w", err))
	}
	s.route("inside", handler)
	s.mux.HandleFunc("/ops/outside", handler)
	s.Write("inside", "k", "").Problem(428, "precondition_required", "use_new_key").Fresh("rejected")
	s.Write("outside", "k", "").Problem(428, "precondition_required", "use_new_key").Fresh("")
}

func TestUploadedFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	s := newSite(t, servertest.SQLite(t), semelhttp.Config{})
	t.Setenv("TMPDIR", dir)
	files := func() int {
		entries, _ := os.ReadDir(dir)
		return len(entries)
	}
	s.route("upload", func(w http.ResponseWriter, r *http.Request) {
		err := r.ParseMultipartForm(1)
		fmt.Fprint(w, files(), " on disk, ", err)
	})
	const body = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\na passport\r\n--b--\r\n"
	s.want(s.With("Content-Type", "multipart/form-data; boundary=b").Write("upload", "k", body), 200, "1 on disk, <nil>")
	if left := files(); left != 0 {
		t.Errorf("%d files are left", left)
	}
}

// A service's own tests often make requests so.
func TestRequestWithoutABodyReader(t *testing.T) {
	s := onSQLite(t, semelhttp.Config{})
	r, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, "/orders/1", nil)
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Idempotency-Key", "k")
	s.ordering("order", semelhttp.Options{}, created).ServeHTTP(httptest.NewRecorder(), r)
	s.wantRows(1, 1)
}
