package wire_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/wire"
)

// explain returns the answer to an error, and what it logged.
func explain(t *testing.T, err error) (servertest.Answer, string) {
	var log bytes.Buffer
	w := httptest.NewRecorder()
	wire.Explain(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), "pay", err).Send(w)
	response := w.Result()
	defer response.Body.Close()
	return servertest.ReadAnswer(t, response), log.String()
}

// On SQLite a twin waits in the writer's queue, so no server there gives this answer.
func TestInProgress(t *testing.T) {
	a, _ := explain(t, semel.ErrInProgress)
	a.Problem(409, "in_progress", "retry_same_key").Has("Retry-After", "1")
}

func TestRejectionWithOneOfSemelsCodes(t *testing.T) {
	a, _ := explain(t, semel.Reject("in_progress", "the order is being packed"))
	if a.Problem(409, "in_progress", "use_new_key").Has("Retry-After", ""); a.Field("type") != "urn:semel:rejected" {
		t.Errorf("its type does not tell it from Semel's own error: %v", a)
	}
}

func TestCauseGoesOnlyToTheLog(t *testing.T) {
	for _, cause := range []error{errors.New("secret"), wire.Sealed.New("secret"), &store.Error{Class: store.Failed, Reason: "step 1 failed", Cause: errors.New("secret")}} {
		a, log := explain(t, fmt.Errorf("%w: %w", semel.ErrNotApplied, cause))
		if a.Problem(500, "not_applied", "retry_same_key"); strings.Contains(a.Body, "secret") || !strings.Contains(log, "secret") {
			t.Errorf("answered %v and logged %q", a, log)
		}
	}
}

func TestBodiesShareALimit(t *testing.T) {
	bodies := wire.Bodies{Max: wire.DefaultMaxBody}
	largest := make([]byte, bodies.Max)
	read := func(content io.Reader) (code string) {
		_, err := bodies.Read(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", content))
		if p, ok := errors.AsType[*wire.Problem](err); ok {
			return p.Code
		}
		return ""
	}
	// A refused body must give its memory back, or the next would not all fit.
	if code := read(io.MultiReader(bytes.NewReader(largest), strings.NewReader("x"))); code != "too_large" {
		t.Fatalf("a body over the limit gave %q", code)
	}
	for i := range 128 {
		if code := read(bytes.NewReader(largest)); code != "" {
			t.Fatalf("body %d gave %q", i+1, code)
		}
	}
	if code := read(bytes.NewReader(largest)); code != "overloaded" {
		t.Fatalf("one body too many gave %q", code)
	}
	bodies.Release(largest)
	if code := read(bytes.NewReader(largest)); code != "" {
		t.Fatalf("after a release, a body gave %q", code)
	}
}
