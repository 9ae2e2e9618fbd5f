package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

// workflowFunc returns the workflow that runs for each debit, with the key as its id.
type workflowFunc func(*system, *dbos.DataSource) dbos.Workflow[debit, balance]

func oneTransaction(_ *system, source *dbos.DataSource) dbos.Workflow[debit, balance] {
	return func(ctx dbos.Context, d debit) (balance, error) {
		return dbos.RunAsTransaction(ctx, source, func(ctx context.Context, tx dbos.Tx) (b balance, err error) {
			err = tx.QueryRow(ctx, debitStep.numbered, debitStep.args(d)...).Scan(&b.Balance)
			return b, err
		})
	}
}

// startDBOS gives DBOS our handle, because its own would not sync each commit.
func startDBOS(define workflowFunc) starter {
	return func(ctx context.Context, s *system, database string) error {
		db, err := openPlain(database)
		if err != nil {
			return err
		}
		s.onClose(db.Close)
		return launchDBOS(ctx, s, dbos.Config{SQLiteSystemDB: db}, db, define)
	}
}

func startDBOSPostgres(define workflowFunc) starter {
	return func(ctx context.Context, s *system, database string) error {
		pool, err := openPool(ctx, s, database)
		if err != nil {
			return err
		}
		return launchDBOS(ctx, s, dbos.Config{SystemDBPool: pool}, pool, define)
	}
}

func launchDBOS[E dbos.Engine](ctx context.Context, s *system, config dbos.Config, db E, define workflowFunc) error {
	config.AppName, config.Logger = "bench", slog.New(slog.DiscardHandler)
	app, err := dbos.NewContext(ctx, config)
	if err != nil {
		return err
	}
	s.onClose(func() error { return dbos.Shutdown(app, 10*time.Second) })
	source, err := dbos.NewDataSource(app, db)
	if err != nil {
		return err
	}
	workflow := define(s, source)
	dbos.RegisterWorkflow(app, workflow)
	s.share(doer{write: func(_ context.Context, key string, d debit) error {
		handle, err := dbos.RunWorkflow(app, workflow, d, dbos.WithWorkflowID(key))
		if err == nil {
			_, err = handle.GetResult()
		}
		return err
	}})
	return dbos.Launch(app)
}
