package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// line is one line of an order. It has some 200 bytes as JSON.
type line struct {
	SKU         string   `json:"sku"`
	Description string   `json:"description"`
	Quantity    int      `json:"quantity"`
	Price       float64  `json:"price"`
	Gift        bool     `json:"gift"`
	Tags        []string `json:"tags"`
	ShipTo      address  `json:"ship_to"`
}

type address struct {
	Street   string `json:"street"`
	Postcode string `json:"postcode"`
}

// contents is what an order has beyond a debit. One is made for all requests of a setting, since
// making each would cost the callers more than the servers spend.
type contents struct {
	memo  string
	lines []line
	// fields is both as JSON, each after a comma.
	fields string
}

var words = strings.Fields(`camera lens strap tripod battery charger filter hood case cable black silver compact spare
	for with and the of wide zoom 35mm f/1.8 "pro" 27" café Zürich größer 東京 delivery before noon, please. leave at reception`)

// contentsOf fills a body to within a word of size bytes. Nine tenths are lines, as far as they fit.
func contentsOf(size int) (c contents) {
	if size == 0 {
		return c
	}
	random := rand.New(rand.NewPCG(1, 2))
	text := func(n int) string {
		picked := make([]string, n)
		for i := range picked {
			picked[i] = words[random.IntN(len(words))]
		}
		return strings.Join(picked, " ")
	}
	room := size - len(`{"account":999,"amount":100,"memo":""}`)
	for room-len(`,"lines":[]`) > size/10+300 {
		l := line{
			SKU: fmt.Sprintf("SKU-%08X", random.Uint32()), Description: text(3 + random.IntN(6)),
			Quantity: 1 + random.IntN(20), Price: float64(random.IntN(100_000)) / 100, Gift: random.IntN(4) == 0,
			Tags: strings.Fields(text(random.IntN(4))), ShipTo: address{text(2), fmt.Sprintf("%05d", random.IntN(100_000))},
		}
		c.lines, room = append(c.lines, l), room-len(toJSON(l))-len(",")
	}
	if c.lines != nil {
		c.fields, room = `,"lines":`+string(toJSON(c.lines)), room-len(`,"lines":[]`)
	}
	var memo strings.Builder
	for {
		word := text(1) + " "
		if room -= len(toJSON(word)) - len(`""`); room < 0 {
			break
		}
		memo.WriteString(word)
	}
	c.memo = memo.String()
	c.fields += `,"memo":` + string(toJSON(c.memo))
	return c
}

// fieldsOf returns d as JSON without the braces. d has these contents.
func (c contents) fieldsOf(d debit) string {
	fields := fmt.Sprintf(`"account":%d,"amount":%d`, d.Account, d.Amount)
	if d.Payee != nil {
		fields += fmt.Sprintf(`,"payee":%d`, *d.Payee)
	}
	return fields + c.fields
}

// toJSON is for this program's own types, none of which can fail to encode.
func toJSON(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}
