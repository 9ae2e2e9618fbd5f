package semelhttp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semel-go/semel/semelhttp"
)

func TestNewNeedsACaller(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "Config.Caller") {
			t.Errorf("want a panic about the Caller, got %s", got)
		}
	}()
	semelhttp.New(nil, semelhttp.Config{})
}
