package compat

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/semel-go/semel"
)

func TestGin(t *testing.T) {
	gin.SetMode(gin.TestMode)
	checkRouter(t, func(s *site) http.Handler {
		engine := gin.New()
		engine.Use(func(c *gin.Context) {
			c.Set("user", caller)
			c.Next()
			s.logged.Store(int64(c.Writer.Status()))
		}, gin.Recovery())
		GinRoutes(engine, s.receiver(), s.ginHandler)
		return engine
	},
		ending{"error", http.StatusInternalServerError, semel.Absent},
		ending{"error-4xx", http.StatusNotFound, semel.Rejected},
		ending{"error-5xx", http.StatusInternalServerError, semel.Absent},
		ending{"error-after-200", http.StatusInternalServerError, semel.Absent},
		ending{"unencodable", http.StatusInternalServerError, semel.Absent},
	)
}

func (s *site) ginHandler(c *gin.Context) {
	if _, ran := c.Get("ran"); ran || c.IsAborted() || c.GetString("user") != caller {
		c.String(http.StatusTeapot, "the context is not fresh, or lacks the outer middleware's keys")
		return
	}
	c.Set("ran", true)
	in := Order{Item: c.Param("item")}
	if c.BindJSON(&in) != nil {
		return
	}
	id, err := s.place(c.Request, in)
	switch end := c.Query("end"); {
	case isOutOfStock(err):
		_ = c.Error(err)
	case err != nil:
		_ = c.AbortWithError(http.StatusInternalServerError, err)
	case end == "no-content":
		c.Status(http.StatusNoContent)
	case end == "4xx":
		c.AbortWithStatusJSON(http.StatusUnprocessableEntity, gin.H{"error": "no"})
	case end == "5xx":
		c.Status(http.StatusBadGateway)
	case end == "panic":
		panic(errHandler)
	case end == "error":
		_ = c.Error(errHandler)
	case end == "error-4xx":
		_ = c.AbortWithError(http.StatusNotFound, errHandler)
	case end == "error-5xx":
		_ = c.AbortWithError(http.StatusBadGateway, errHandler)
	case end == "error-after-200":
		c.JSON(http.StatusOK, id)
		_ = c.Error(errHandler)
	case end == "unencodable":
		c.JSON(http.StatusOK, func() {})
	default:
		c.Header("Location", fmt.Sprint("/orders/", id))
		c.JSON(http.StatusCreated, id)
	}
}
