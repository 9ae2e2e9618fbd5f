package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
)

func openByHand(ctx context.Context, s *system, database string) (backend, error) {
	if isPostgres(database) {
		return byHandOnPostgres(ctx, s, database)
	}
	return byHandOnSQLite(ctx, s, database)
}

func startByHand(ctx context.Context, s *system, database string) error {
	b, err := openByHand(ctx, s, database)
	s.share(b.doer())
	return err
}

var (
	errMismatch = errors.New("the key was used for another request")
	errTooLate  = errors.New("the key was used before it was sealed")
)

// What a hand-written receipt holds in place of a result.
var rejectedResult, sealedResult = []byte(noFunds), []byte("sealed")

func fingerprintOf(d debit) []byte {
	sum := sha256.Sum256(toJSON(d))
	return sum[:]
}

// resultOf returns what to save of a handler's answer. A handler of one statement has written
// nothing when it rejects, which spares every operation a savepoint. No setting rejects others.
func resultOf(h handler, b balance, err error) ([]byte, error) {
	if errors.Is(err, errRejected) && h == debitOnly {
		return rejectedResult, nil
	}
	return toJSON(b), err
}

// receipt is a hand-written one.
type receipt struct{ fingerprint, result []byte }

// answer returns what a request with this fingerprint gets.
func (r receipt) answer(fingerprint []byte) ([]byte, error) {
	switch {
	case bytes.Equal(r.result, sealedResult):
		return nil, errSealed
	case !bytes.Equal(r.fingerprint, fingerprint):
		return nil, errMismatch
	case bytes.Equal(r.result, rejectedResult):
		return nil, errRejected
	}
	return r.result, nil
}

// The seal is one statement on both databases. It returns the result that the key has afterwards.
const sealSQL = `INSERT INTO receipts VALUES ($1, $2, $3, '', $4, $5)
	ON CONFLICT (caller, purpose, key) DO UPDATE SET result = receipts.result RETURNING result`

func checkSealed(result []byte, err error) error {
	if err == nil && !bytes.Equal(result, sealedResult) {
		return errTooLate
	}
	return err
}
