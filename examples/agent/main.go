// Agent reserves a camera over MCP. Kill it at any moment and run it again: it reserves one.
//
//	semel serve examples/inventory/inventory.yaml
//	go run ./examples/agent -id booking-1
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelmcp"
	"github.com/semel-go/semel/sqlite"
)

// Request is what the agent is asked for.
type Request struct {
	Item     string `json:"item"`
	Quantity int64  `json:"quantity"`
}

// Query is the arguments of the tool stock.
type Query struct {
	Item string `json:"item"`
}

// Reservation is the arguments of the tool reserve.
type Reservation struct {
	Request
	Version int64 `json:"version"`
}

// Stock is the result of both tools.
type Stock struct {
	Available int64 `json:"available"`
	Version   int64 `json:"version"`
}

func main() {
	url := flag.String("url", "http://127.0.0.1:8080/mcp", "the inventory's MCP endpoint")
	journal := flag.String("journal", "agent.db", "the file that holds the agent's progress")
	id := flag.String("id", "booking-1", "the task's id: the same id resumes it")
	flag.Parse()
	if err := run(context.Background(), *url, *journal, *id); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url, journal, id string) error {
	db, err := sqlite.Open(journal)
	if err != nil {
		return err
	}
	defer db.Close()
	// A new process takes over once the lease of a dead one has run out.
	r, err := runner.Open(ctx, db, runner.Config{Lease: 2 * time.Second})
	if err != nil {
		return err
	}

	inventory := &semelmcp.Client{URL: url}
	defer inventory.Close()
	if err := register(ctx, r, inventory); err != nil {
		return err
	}
	booking := runner.DefineAgent(r, runner.Agent[Request]{
		Name:     "booking",
		Tools:    []string{"stock", "reserve"},
		Policy:   policy,
		Tolerant: true,
		Budget:   runner.Budget{Calls: 20},
	})

	result, err := booking.Run(ctx, "alice", id, Request{Item: "camera", Quantity: 1})
	if err != nil {
		return err
	}
	fmt.Println(string(result))
	return nil
}

func register(ctx context.Context, r *runner.Runner, inventory *semelmcp.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	stock, err := inventory.Discover(ctx, "stock") // Semel's read: read-only.
	if err != nil {
		return err
	}
	reserve, err := inventory.Discover(ctx, "reserve") // Semel's write: sealable.
	if err != nil {
		return err
	}
	runner.Register(r, runner.Tool[Query, Stock]{Name: "stock", Target: stock})
	runner.Register(r, runner.Tool[Reservation, Stock]{
		Name:     "reserve",
		Target:   reserve,
		Intent:   func(in Reservation) string { return fmt.Sprintf("%d of %s", in.Quantity, in.Item) },
		Resource: func(in Reservation) string { return "stock of " + in.Item },
	})
	return nil
}
