package compat

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/semel-go/semel/semelhttp"
)

// GinRoutes serves a handler as an operation, and its receipts.
func GinRoutes(engine *gin.Engine, receiver *semelhttp.Receiver, handler gin.HandlerFunc) {
	engine.POST("/items/:item/orders", ginOperation(engine, receiver.Middleware("place-order", semelhttp.Options{}), handler))
	engine.Any("/receipts/*rest", gin.WrapH(receiver.Receipts()))
}

func ginOperation(engine *gin.Engine, middleware func(http.Handler) http.Handler, handler gin.HandlerFunc) gin.HandlerFunc {
	return func(outer *gin.Context) {
		middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Each run needs a fresh context, and Gin has no other way to make one on a writer.
			c := gin.CreateTestContextOnly(w, engine)
			c.Request, c.Params, c.Keys = r, outer.Params, outer.Copy().Keys
			handler(c)
			switch failure, status := c.Errors.Last(), c.Writer.Status(); {
			case failure == nil, status >= 400 && status < 500:
				c.Writer.WriteHeaderNow()
			default:
				semelhttp.Error(w, r, failure.Err)
			}
		})).ServeHTTP(outer.Writer, outer.Request)
	}
}
