package compat

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/labstack/echo/v4"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/semelhttp"
)

func TestEcho(t *testing.T) {
	checkRouter(t, func(s *site) http.Handler {
		e := echo.New()
		e.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
			return func(c echo.Context) error {
				err := next(c)
				s.logged.Store(int64(c.Response().Status))
				return err
			}
		})
		EchoRoutes(e, s.receiver(), s.echoHandler)
		return e
	},
		ending{"error", http.StatusInternalServerError, semel.Absent},
		ending{"error-4xx", http.StatusNotFound, semel.Rejected},
		ending{"error-5xx", http.StatusInternalServerError, semel.Absent},
		ending{"error-after-200", http.StatusInternalServerError, semel.Absent},
		ending{"unencodable", http.StatusInternalServerError, semel.Absent},
	)
}

func (s *site) echoHandler(c echo.Context) error {
	in := Order{Item: c.Param("item")}
	if err := c.Bind(&in); err != nil {
		return err
	}
	id, err := s.place(c.Request(), in)
	if err != nil {
		return err
	}
	switch c.QueryParam("end") {
	case "no-content":
		return c.NoContent(http.StatusNoContent)
	case "4xx":
		return c.JSON(http.StatusUnprocessableEntity, echo.Map{"error": "no"})
	case "5xx":
		return c.NoContent(http.StatusBadGateway)
	case "panic":
		panic(errHandler)
	case "error":
		return errHandler
	case "error-4xx":
		return echo.ErrNotFound
	case "error-5xx":
		return echo.ErrBadGateway
	case "error-after-200":
		return errors.Join(c.JSON(http.StatusOK, id), errHandler)
	case "unencodable":
		return c.JSON(http.StatusOK, func() {})
	}
	c.Response().Header().Set("Location", fmt.Sprint("/orders/", id))
	return c.JSON(http.StatusCreated, id)
}

// The docs warn of this: Echo renders a returned error after the middleware has committed.
func TestEchoWrapMiddlewareIsWrong(t *testing.T) {
	d := testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "shop.db")}
	s := newSite(t, d, func(s *site) http.Handler {
		e := echo.New()
		e.POST("/items/:item/orders", s.echoHandler, echo.WrapMiddleware(s.receiver().Middleware("place-order", semelhttp.Options{})))
		return e
	})
	if got := s.order(t, "key", Order{tea, 1}, "error"); got.status != http.StatusOK {
		t.Fatalf("%+v: the warning is out of date", got)
	}
	s.wantOrders(t, 1)
}
