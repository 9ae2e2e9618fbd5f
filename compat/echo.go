package compat

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/semel-go/semel/semelhttp"
)

// EchoRoutes serves a handler as an operation, and its receipts.
func EchoRoutes(e *echo.Echo, receiver *semelhttp.Receiver, handler echo.HandlerFunc) {
	e.POST("/items/:item/orders", handler, echoOperation(receiver.Middleware("place-order", semelhttp.Options{})))
	e.Any("/receipts/*", echo.WrapHandler(receiver.Receipts()))
}

func echoOperation(middleware func(http.Handler) http.Handler) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			request, response := c.Request(), c.Response()
			middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				c.SetRequest(r)
				c.SetResponse(echo.NewResponse(w, c.Echo()))
				err := next(c)
				switch known, ok := errors.AsType[*echo.HTTPError](err); {
				case err == nil:
				case ok && known.Code < 500 && !c.Response().Committed:
					c.Error(known)
				default:
					semelhttp.Error(w, r, err)
				}
			})).ServeHTTP(response, request)
			c.SetRequest(request)
			c.SetResponse(response)
			return nil
		}
	}
}
