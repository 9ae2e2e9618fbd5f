package service_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/service"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/internal/wire"
)

func TestMain(m *testing.M) { testdb.Main(servertest.Twice{M: m}) }

// start does what semel serve does before it answers.
func start(t *testing.T, d testdb.Database, text string) (*service.Service, error) {
	t.Helper()
	file, err := service.Load(servertest.File(t, text))
	if err != nil {
		return nil, err
	}
	if _, err := file.Tokens(); err != nil {
		return nil, err
	}
	s, err := service.Start(t.Context(), file, d.Open(t), semel.Config{ManualPrune: true})
	if err == nil {
		t.Cleanup(s.Ledger.Close)
	}
	return s, err
}

// refuses checks that a file does not start, and that the error names the line and the cause.
func refuses(t *testing.T, d testdb.Database, text string, line int, cause string) {
	t.Helper()
	place := "service.yaml: "
	if line > 0 {
		place += fmt.Sprintf("line %d: ", line)
	}
	if _, err := start(t, d, text); err == nil || !strings.Contains(err.Error(), place) || !strings.Contains(err.Error(), cause) {
		t.Errorf("want %q and %q, got: %v", place, cause, err)
	}
}

type running struct {
	*service.Service
	t *testing.T
}

func run(t *testing.T, d testdb.Database, text string) running {
	t.Helper()
	s, err := start(t, d, text)
	if err != nil {
		t.Fatal(err)
	}
	return running{s, t}
}

// call runs a read, or a write under a new key.
func (r running) call(name, params string) ([]byte, error) {
	r.t.Helper()
	sent, err := wire.Params([]byte(params))
	if err != nil {
		r.t.Fatal(err)
	}
	op := r.Operation(name)
	if !op.Writes {
		return r.Read(r.t.Context(), op, service.Local, sent)
	}
	result, _, err := r.Write(r.t.Context(), semel.NewKey(), r.NewRequest(op, service.Local, sent))
	return result, err
}

func (r running) gives(name, params, want string) {
	r.t.Helper()
	if got, err := r.call(name, params); err != nil || string(got) != want {
		r.t.Errorf("%s %s: got %s and error %v, want %s", name, params, got, err, want)
	}
}

func (r running) rejects(name, params, code string) {
	r.t.Helper()
	got, err := r.call(name, params)
	if rejection, ok := errors.AsType[*semel.Rejection](err); !ok || rejection.Code != code || rejection.Detail == "" {
		r.t.Errorf("%s %s: got %s and error %v, want the rejection %s", name, params, got, err, code)
	}
}

func (r running) fails(name, params string, verdict error, cause string) {
	r.t.Helper()
	if got, err := r.call(name, params); !errors.Is(err, verdict) || !strings.Contains(err.Error(), cause) {
		r.t.Errorf("%s %s: got %s and error %v, want %v with %q", name, params, got, err, verdict, cause)
	}
}
