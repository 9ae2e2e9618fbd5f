package main

import (
	"context"
	"errors"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/runner"
	"github.com/semel-go/semel/semelhttp"
)

// Trip is what to book.
type Trip struct {
	City string `json:"city"`
}

// Ticket names a room or a seat.
type Ticket struct {
	ID int64 `json:"id"`
}

// Booking is a trip that has both.
type Booking struct {
	Room, Seat Ticket
}

func defineBooking(r *runner.Runner, providers string) *runner.Task[Trip, Booking] {
	at := func(operation string) runner.Target { return &semelhttp.Target{URL: providers + "/ops/" + operation} }
	hotel := runner.Register(r, runner.Tool[Trip, Ticket]{Name: "hotel", Kind: runner.Sealable, Target: at("book-room")})
	flight := runner.Register(r, runner.Tool[Trip, Ticket]{Name: "flight", Kind: runner.Sealable, Target: at("book-seat")})
	// A seal would close the cancellation for good, and the room would stay booked.
	cancel := runner.Register(r, runner.Tool[Ticket, Ticket]{Name: "cancel", Kind: runner.Sealable, NoSeal: true, Target: at("cancel-room")})

	return runner.Define(r, "book-trip", runner.Budget{Attempts: 3}, func(ctx context.Context, run *runner.Run, trip Trip) (Booking, error) {
		room, err := hotel.Call(ctx, run, "hotel", trip)
		if didNothing(err) {
			return Booking{}, semel.Reject("no_room", "no room was booked")
		} else if err != nil {
			return Booking{}, err
		}
		seat, err := flight.Call(ctx, run, "flight", trip)
		if !didNothing(err) {
			return Booking{room, seat}, err // If the flight is unknown, the task runs again once that is settled.
		}
		if _, err := cancel.Call(ctx, run, "cancel-hotel", room); err != nil {
			return Booking{}, err
		}
		return Booking{}, semel.Reject("no_flight", "no seat was booked, so the room is cancelled")
	})
}

// didNothing reports a call that was rejected, or that gave up as unsent, refused or sealed.
func didNothing(err error) bool {
	_, rejected := errors.AsType[*semel.Rejection](err)
	return rejected || errors.Is(err, runner.ErrNoEffect)
}
