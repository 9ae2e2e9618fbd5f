package compat

import (
	"database/sql"
	"errors"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
)

// FiberBank is an API with nothing of Semel in it, for semel check to examine. It relies on
// Fiber's idempotency middleware with default settings. Its table is account (balance, version).
func FiberBank(db *sql.DB, authenticate fiber.Handler) *fiber.App {
	app := fiber.New()
	app.Use(authenticate, idempotency.New())

	answer := func(c fiber.Ctx, query string, args ...any) error {
		var balance, version int64
		switch err := db.QueryRowContext(c.Context(), query, args...).Scan(&balance, &version); {
		case errors.Is(err, sql.ErrNoRows):
			return fiber.ErrPreconditionFailed
		case err != nil:
			return err
		}
		return c.JSON(fiber.Map{"balance": balance, "version": version})
	}
	write := func(field, query string) fiber.Handler {
		return func(c fiber.Ctx) error {
			var in map[string]any
			if err := c.Bind().JSON(&in); err != nil {
				return fiber.ErrBadRequest
			}
			return answer(c, query+` RETURNING balance, version`, in[field])
		}
	}
	app.Get("/account", func(c fiber.Ctx) error { return answer(c, `SELECT balance, version FROM account`) })
	app.Post("/deposit", write("amount", `UPDATE account SET balance = balance + $1`))
	app.Post("/revise", write("version", `UPDATE account SET version = version + 1 WHERE version = $1`))
	return app
}
