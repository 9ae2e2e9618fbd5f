// Books a hotel and a flight, or neither. Run again with the same id, it resumes or repeats its answer.
//
//	go run ./cmd/semel serve examples/booking/providers.yaml &
//	go run ./examples/booking trip-1 Lisbon
//	go run ./examples/booking trip-2 Bergen
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/sqlite"
)

func main() {
	journal := flag.String("journal", "booking.db", "SQLite file")
	providers := flag.String("providers", "http://127.0.0.1:8080", "URL of the service in providers.yaml")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: booking [flags] ID CITY")
	}
	booking, err := book(context.Background(), *journal, *providers, flag.Arg(0), Trip{City: flag.Arg(1)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("room %d, seat %d\n", booking.Room.ID, booking.Seat.ID)
}

func book(ctx context.Context, journal, providers, id string, trip Trip) (Booking, error) {
	db, err := sqlite.Open(journal)
	if err != nil {
		return Booking{}, err
	}
	defer db.Close()
	r, err := runner.Open(ctx, db, runner.Config{})
	if err != nil {
		return Booking{}, err
	}
	return defineBooking(r, providers).Run(ctx, "traveller", id, trip)
}
