package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semel-go/semel/internal/server/servertest"
	"github.com/semel-go/semel/internal/testdb"
)

const (
	customers = 64
	// One order in so many is for a camera, of which there are three.
	cameraEvery, cameras = 25, 3
)

// SEMEL_ORDERS sets the number of orders.
func TestChainUnderFaults(t *testing.T) {
	orders, err := strconv.Atoi(cmp.Or(os.Getenv("SEMEL_ORDERS"), "200"))
	if err != nil || orders < 200 || orders > 100_000 {
		t.Fatal("SEMEL_ORDERS must be a number from 200 to 100000")
	}
	for name, database := range map[string]func(*testing.T) testdb.Database{"sqlite": servertest.SQLite, "postgres": servertest.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &chain{t: t, warehouse: newNode(t, database(t), "warehouse"), mailer: newNode(t, database(t), "mailer")}
			c.shop = newNode(t, database(t), "shop", "-warehouse", c.warehouse.url, "-mailer", c.mailer.url, "-lease", "1s")
			c.run(orders)
			c.check(orders)
		})
	}
}

type chain struct {
	t                       *testing.T
	shop, warehouse, mailer *node

	mu sync.Mutex
	// placed holds the orders that customers were told of, and rejected counts the noes by code.
	placed   map[Order]bool
	rejected map[string]int
}

func (c *chain) nodes() []*node { return []*node{c.shop, c.warehouse, c.mailer} }

// run places the orders while it kills each service in turn, and then lets the chain come to rest.
func (c *chain) run(orders int) {
	c.placed, c.rejected = map[Order]bool{}, map[string]int{}
	var begun atomic.Int64
	var working sync.WaitGroup
	ended := make(chan struct{}, orders)
	for range customers {
		working.Go(func() {
			for n := int(begun.Add(1)); n <= orders && c.t.Context().Err() == nil; n = int(begun.Add(1)) {
				c.order(n)
				ended <- struct{}{}
			}
		})
	}
	c.t.Cleanup(working.Wait)
	for n, killEvery := 1, min(orders/8, 100); n <= orders; n++ {
		if servertest.Await(c.t, ended); n%killEvery == 0 && n+killEvery < orders {
			victim := c.nodes()[n/killEvery%3]
			victim.kill()
			victim.start()
		}
	}
	for _, n := range c.nodes() {
		n.calmDown()
	}
	const open = `SELECT (SELECT count(*) FROM semel_tasks WHERE due IS NOT NULL) + (SELECT count(*) FROM semel_calls WHERE state <> 'done')`
	for start := time.Now(); testdb.Value[int](c.t, c.shop.audit, open) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > servertest.Patience {
			c.t.Fatalf("the faults have stopped, and %d tasks and calls are still open", testdb.Value[int](c.t, c.shop.audit, open))
		}
	}
}

// order keeps its key until it has a final answer, and takes a new one if the warehouse was away.
func (c *chain) order(n int) {
	cart := Cart{"tea", int64(1 + n%3)}
	if n%cameraEvery == 0 {
		cart = Cart{"camera", 1}
	}
	shop := servertest.Client{T: c.t, URL: c.shop.url}.With("Authorization", "Bearer "+testToken)
	body := fmt.Sprintf(`{"item":%q,"quantity":%d}`, cart.Item, cart.Quantity)
	for keys := 0; c.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
		a := shop.With("Idempotency-Key", fmt.Sprintf("order-%d-%d", n, keys)).Send(http.MethodPost, "/orders", strings.NewReader(body))
		if a.Err != nil || a.Field("next") == "retry_same_key" {
			continue
		}
		if c.hear(cart, a); a.Field("code") != "warehouse_away" {
			return
		}
		keys++
	}
}

func (c *chain) hear(cart Cart, a servertest.Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var order Order
	switch outcome := a.Header.Get("Semel-Outcome"); {
	case outcome == "rejected":
		c.rejected[a.Field("code")]++
	case outcome == "applied" && json.Unmarshal([]byte(a.Body), &order) == nil && order.Cart == cart:
		c.placed[order] = true
	default:
		c.t.Errorf("an order of %v got %v", cart, a)
	}
}

func (c *chain) check(orders int) {
	t := c.t
	if soldOut := orders/cameraEvery - cameras; len(c.placed) != orders-soldOut || c.rejected["out_of_stock"] != soldOut {
		t.Errorf("want %d orders placed and %d out of stock", orders-soldOut, soldOut)
	}
	c.wantRows(c.shop, "orders")
	c.wantRows(c.warehouse, "reservations")
	c.wantRows(c.mailer, "notices")
	left := int64(1_000_000 + cameras)
	for order := range c.placed {
		left -= order.Quantity
	}
	if got := testdb.Value[int64](t, c.warehouse.audit, `SELECT sum(available) FROM stock`); got != left {
		t.Errorf("the stock is %d, want %d", got, left)
	}

	calls := func(where string) int {
		return testdb.Value[int](t, c.shop.audit, `SELECT count(*) FROM semel_calls WHERE `+where)
	}
	unknown, sealed, replayed := calls(`outcome = 'unknown'`), calls(`outcome = 'sealed'`), calls(`outcome <> 'sealed' AND events LIKE '%"probed"%'`)
	t.Logf("%d orders placed; rejected: %v", len(c.placed), c.rejected)
	t.Logf("calls: %d unknown, %d sealed, %d settled by a replay; twins refused by a seal: %d", unknown, sealed, replayed, c.warehouse.sealedOut)
	if unknown > 0 || sealed == 0 || replayed == 0 || c.warehouse.sealedOut == 0 {
		t.Error("want no unknown call, and some of each of the others")
	}
	if n := testdb.Value[int](t, c.shop.audit, `SELECT count(*) FROM semel_receipts WHERE outcome = 'in_progress'`); n > 0 {
		t.Errorf("%d orders are still in progress", n)
	}
	for _, n := range c.nodes() {
		n.locked(func() {
			t.Logf("%s: %v", n.role, n.fired)
			for _, f := range append([]fault{killed}, networkFaults...) {
				if n.fired[f] == 0 {
					t.Errorf("the %s met no %s", n.role, f)
				}
			}
		})
	}
}

// wantRows checks that a table has one row for each order that was placed, and no other.
func (c *chain) wantRows(n *node, table string) {
	rows, err := n.audit.QueryContext(c.t.Context(), `SELECT order_id, item, quantity, count(*) FROM `+table+` GROUP BY 1, 2, 3`)
	must(c.t, err)
	defer rows.Close()
	found := 0
	for ; rows.Next(); found++ {
		var order Order
		var copies int
		if must(c.t, rows.Scan(&order.ID, &order.Item, &order.Quantity, &copies)); copies != 1 || !c.placed[order] {
			c.t.Errorf("%s has %d rows for %v; its customer heard that it was placed: %t", table, copies, order, c.placed[order])
		}
	}
	if must(c.t, rows.Err()); found != len(c.placed) {
		c.t.Errorf("%s has %d of the %d orders", table, found, len(c.placed))
	}
}
