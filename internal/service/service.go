package service

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/fingerprint"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/internal/strictjson"
	"github.com/semel-go/semel/runner"
)

// readTimeout bounds a read, as the ledger bounds a write.
const readTimeout = 30 * time.Second

// Service is a File that runs on a database.
type Service struct {
	*File
	Ledger *semel.Ledger
	// Runner is nil if the file has no targets. Its Work delivers what the writes send.
	Runner *runner.Runner
	store  store.Store
	writes map[*Operation]*semel.Operation[Request, []byte]

	admission admission
}

// Request is a write that is ready for the ledger. It is checked before the transaction
// starts, so that no other write waits for that.
type Request struct {
	op     *Operation
	caller string
	sum    fingerprint.Sum
	params []any
	// asJSON holds the parameters that a send's body names, by their index.
	asJSON  map[int][]byte
	invalid error
	// stored holds the parameters as they were sent, if the write keeps its requests.
	stored []byte
}

// MarshalJSON returns what store_request keeps.
func (r Request) MarshalJSON() ([]byte, error) { return r.stored, nil }

// Fingerprint implements fingerprint.Source.
func (r Request) Fingerprint() fingerprint.Sum { return r.sum }

// Validate returns what is wrong with the parameters.
func (r Request) Validate() error { return r.invalid }

// Start migrates db, checks every statement of f against it and opens the ledger. If the
// file has a mistake, none of its migrations stays. A config.Observer that is also a
// runner.Observer follows the outbox too.
func Start(ctx context.Context, f *File, db *sql.DB, config semel.Config) (*Service, error) {
	s := &Service{File: f, writes: map[*Operation]*semel.Operation[Request, []byte]{}}
	if err := f.ReadSecrets(); err != nil {
		return nil, err
	}
	var err error
	if s.store, err = store.Open(ctx, db); err != nil {
		return nil, err
	}
	schema, err := store.FindSchema(ctx, s.store, config.Schema)
	if err == nil {
		err = s.prepare(ctx, schema)
	}
	if err != nil {
		return nil, f.locate(err)
	}
	if err := s.openOutbox(ctx, db, config); err != nil {
		return nil, err
	}
	s.warnOfStrays(ctx, schema, cmp.Or(config.Logger, slog.Default()))
	config.MaxResult = maxResult + len("}]}")
	config.Authorize = func(_ context.Context, scope semel.Scope) error { return f.Authorize(scope.Caller, scope.Purpose) }
	if s.Ledger, err = semel.Open(ctx, db, config); err != nil {
		return nil, err
	}
	for _, op := range f.Operations {
		if op.Writes {
			s.writes[op] = semel.Define(s.Ledger, op.Name, func(ctx context.Context, tx store.Tx, r Request) ([]byte, error) {
				return r.run(ctx, tx)
			})
			s.writes[op].Isolation, s.writes[op].Lane = isolations[op.isolation], op.laneOf()
			s.writes[op].StoreRequest = op.storeRequest
		}
	}
	return s, nil
}

func (s *Service) prepare(ctx context.Context, schema store.Schema) error {
	compiled := false
	plan := store.Plan{Name: "service", Schema: schema, Check: func(tx store.Tx) error {
		compiled = true
		return s.compile(ctx, tx)
	}}
	for _, m := range s.migrations {
		plan.Steps = append(plan.Steps, m.text)
	}
	if len(plan.Steps) > 0 {
		err := plan.Apply(ctx, s.store)
		if failed, ok := errors.AsType[*store.StepError](err); ok {
			return mistakeAt(s.migrations[failed.Index].node, "migration %d: %s", failed.Index+1, databaseMessage(failed.Err))
		}
		if newer, ok := errors.AsType[*store.NewerError](err); ok {
			return mistakeAt(s.migrations[0].node, "the database has run %d migrations, and this file has only %d", newer.Stored, newer.Known)
		}
		if err != nil || compiled {
			return err
		}
	}
	tx, err := s.store.Begin(ctx, store.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return s.compile(ctx, tx)
}

func (s *Service) compile(ctx context.Context, tx store.Tx) error {
	describer, ok := tx.(store.Describer)
	if !ok {
		return errors.New("a service needs a database that Semel has opened")
	}
	for _, op := range s.Operations {
		if err := op.compile(ctx, s.store.Dialect(), describer); err != nil {
			return err
		}
	}
	return nil
}

// NewRequest returns a write's request. sent holds the parameters as wire.Params gives
// them, and is not kept: it can be many times the size of its JSON.
func (s *Service) NewRequest(op *Operation, caller string, sent map[string]any) Request {
	r := Request{op: op, caller: caller, sum: fingerprint.Tree(sent)}
	if r.params, r.invalid = op.bind(s.store.Dialect(), sent); r.invalid == nil {
		r.asJSON = op.bindJSON(sent)
		if op.storeRequest {
			r.stored, r.invalid = strictjson.Marshal(sent)
		}
	}
	return r
}

// Write runs a request once at most for its caller and this key. The result is a JSON object.
func (s *Service) Write(ctx context.Context, key string, r Request) ([]byte, semel.Receipt, error) {
	if err := s.admission.enter(time.Now()); err != nil {
		return nil, semel.Receipt{}, err
	}
	defer s.admission.leave()
	return s.writes[r.op].Do(ctx, r.caller, key, r)
}

// Read runs a read on one snapshot. A failed else gives a *semel.Rejection.
func (s *Service) Read(ctx context.Context, op *Operation, caller string, sent map[string]any) ([]byte, error) {
	if err := s.Authorize(caller, op.Name); err != nil {
		return nil, fmt.Errorf("%w: %w", semel.ErrForbidden, err)
	}
	params, err := op.bind(s.store.Dialect(), sent)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", semel.ErrInvalid, err)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	tx, err := s.store.Begin(ctx, store.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	return Request{op: op, caller: caller, params: params}.run(ctx, tx)
}

// Ping reports whether the database answers.
func (s *Service) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return store.Read(ctx, s.store, &store.Statement{SQL: "SELECT 1"})
}
