package service

import (
	"context"
	"database/sql"
	"log/slog"
	"slices"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/format"
	"github.com/semel-go/semel/internal/store"
	"github.com/semel-go/semel/runner"
)

// openOutbox opens the journal, unless the file has no targets.
func (s *Service) openOutbox(ctx context.Context, db *sql.DB, config semel.Config) (err error) {
	if len(s.targets) == 0 {
		return nil
	}
	observer, _ := config.Observer.(runner.Observer)
	s.Runner, err = runner.Open(ctx, db, runner.Config{Schema: config.Schema, VerifyOnly: config.VerifyOnly, Retention: config.Retention, Observer: observer, Logger: config.Logger})
	if err != nil {
		return err
	}
	for _, t := range s.targets {
		t.tool = runner.Register(s.Runner, runner.Tool[[]byte, []byte]{Name: t.name.text, Kind: t.kind, KeyTTL: t.keyTTL, Target: t.endpoint})
	}
	return nil
}

func (f *File) target(name string) *target {
	if i := slices.IndexFunc(f.targets, func(t *target) bool { return t.name.text == name }); i >= 0 {
		return f.targets[i]
	}
	return nil
}

// warnOfStrays logs the targets that have calls waiting and that the file no longer has. It
// is only advice, so a journal that cannot be read stops nothing.
func (s *Service) warnOfStrays(ctx context.Context, schema store.Schema, log *slog.Logger) {
	if version, err := format.Journal(schema).Version(ctx, s.store); err != nil || version == 0 {
		return
	}
	// Each half has an index that holds only open calls.
	query := schema.SQL(`SELECT tool FROM SCHEMA.semel_calls WHERE due IS NOT NULL UNION SELECT tool FROM SCHEMA.semel_calls WHERE stuck IS NOT NULL`)
	_ = store.Read(ctx, s.store, &store.Statement{SQL: query, Each: func(row store.Row) error {
		if s.target(row.Text(0)) == nil {
			log.WarnContext(ctx, "calls are waiting for a target that the file does not have: put it back, or cancel them with semel calls cancel", "target", row.Text(0))
		}
		return nil
	}})
}
