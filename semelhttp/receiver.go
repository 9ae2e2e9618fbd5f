// Package semelhttp makes HTTP handlers safe to retry.
//
// A Receiver wraps any http.Handler in an operation: the handler writes through the
// transaction from [Tx], and its response is held back until that has committed together
// with a receipt. A request with the same Idempotency-Key gets the same response.
//
//	receiver := semelhttp.New(ledger, semelhttp.Config{Caller: userOf})
//	mux.Handle("POST /orders", receiver.Middleware("create-order", semelhttp.Options{})(createOrder))
//	mux.Handle("/receipts/", receiver.Receipts())
//
// [Inbox] runs a signed webhook as an operation. On the sending side, a [Target] makes an
// endpoint a runner's tool.
package semelhttp

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"sync"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/wire"
	"github.com/semel-go/semel/runner"
)

// Config adjusts a Receiver.
type Config struct {
	// Caller is required. It names the authenticated caller, tenant included; an error or an
	// empty name answers 401. It must not read the body.
	Caller func(*http.Request) (string, error)
	// MaxBody is the size in bytes of the largest request body. Default 1 MiB.
	MaxBody int64
	// AllowKeyless gives a write without a key a transaction and no receipt, instead of a
	// 400. It is for a roll-out: such a request is applied again if it is sent again.
	AllowKeyless bool
	// Runner, if set, has the outbox whose calls a look-up or a seal shows.
	Runner *runner.Runner
	// Logger gets the causes of 500s, which callers are not shown. Default slog.Default().
	Logger *slog.Logger
}

// Receiver serves the operations of one ledger over HTTP. It is safe for concurrent use.
type Receiver struct {
	ledger   *semel.Ledger
	config   Config
	bodies   wire.Bodies
	purposes sync.Map // The set of those that are served.
}

// New returns a Receiver. It panics if config has no Caller.
func New(ledger *semel.Ledger, config Config) *Receiver {
	if config.Caller == nil {
		panic("semelhttp: Config.Caller is not set")
	}
	return newReceiver(ledger, config)
}

func newReceiver(ledger *semel.Ledger, config Config) *Receiver {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	return &Receiver{ledger: ledger, config: config, bodies: wire.Bodies{Max: cmp.Or(config.MaxBody, wire.DefaultMaxBody)}}
}

// write is a request that has passed the protocol's checks.
type write struct {
	caller, key string
	keyless     bool
	body        []byte
}

// serveWrites returns a handler that checks a request and reads its body before calling serve.
func (rc *Receiver) serveWrites(purpose string, serve func(http.ResponseWriter, *http.Request, write) error) http.HandlerFunc {
	rc.purposes.Store(purpose, true)
	return func(w http.ResponseWriter, r *http.Request) {
		in, err := rc.admit(w, r, purpose)
		if err == nil {
			defer rc.bodies.Release(in.body)
			err = serve(w, r, in)
		}
		if err != nil {
			problemFor(r, rc.config.Logger, purpose, err).Send(w)
		}
	}
}

func (rc *Receiver) admit(w http.ResponseWriter, r *http.Request, purpose string) (in write, err error) {
	if in.caller, err = rc.caller(r); err != nil {
		return in, err
	}
	if err = wire.CheckScope(r, in.caller, purpose); err != nil {
		return in, err
	}
	if in.keyless = rc.config.AllowKeyless && r.Header[wire.HeaderKey] == nil; !in.keyless {
		if in.key, err = wire.Key(r); err != nil {
			return in, err
		}
	}
	if r.Body != nil { // It is nil in a test's request from http.NewRequest.
		in.body, err = rc.bodies.Read(w, r)
	}
	return in, err
}

func (rc *Receiver) caller(r *http.Request) (string, error) {
	if name, err := rc.config.Caller(r); err == nil && name != "" {
		return name, nil
	}
	return "", wire.Unauthenticated.New("the request is not authenticated")
}

// run sends a write to its operation.
func run[In, Out any](r *http.Request, op *semel.Operation[In, Out], w write, in In) (Out, semel.Receipt, error) {
	if w.keyless {
		out, err := op.DoKeyless(r.Context(), w.caller, in)
		return out, semel.Receipt{}, err
	}
	return op.Do(r.Context(), w.caller, w.key, in)
}

var receiptsPath = regexp.MustCompile(`^(?:.*?/)?receipts/([^/]+)(/seal)?$`)

// Receipts serves GET /receipts/{purpose}?key=K and POST /receipts/{purpose}/seal?key=K for
// this Receiver's purposes, under any prefix.
func (rc *Receiver) Receipts() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var purpose string
		path := receiptsPath.FindStringSubmatch(r.URL.EscapedPath())
		if path != nil {
			purpose, _ = url.PathUnescape(path[1])
		}
		caller, err := rc.caller(r)
		if _, served := rc.purposes.Load(purpose); err == nil && !served {
			err = wire.UnknownOperation.New("no operation has its receipts at %.200q", r.URL.Path)
		}
		if err == nil {
			err = wire.Receipt(w, r, rc.ledger, wire.Outbox{Runner: rc.config.Runner, Log: rc.config.Logger}, caller, purpose, path[2] != "")
		}
		if err != nil {
			problemFor(r, rc.config.Logger, purpose, err).Send(w)
		}
	})
}
