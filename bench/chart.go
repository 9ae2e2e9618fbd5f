package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"strings"
)

// The chart has no background, and its colours are of middle brightness, so it reads on light and dark pages.
const (
	textColour  = "#747c88"
	semelColour = "#2f81f7"
	peerColour  = "#a0a7b1"

	chartWidth = 760
	barsStart  = 180
	longestBar = 420
	rowHeight  = 20
)

// writeChart draws a group of bars for each setting, on a scale of its own.
func writeChart(path string, measured []headline) error {
	if len(measured) == 0 {
		return errors.New("-chart has nothing to draw: no headline row was measured")
	}
	var body strings.Builder
	y := rowHeight
	text := func(x int, attributes, content string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(content))
	}
	text(8, ` font-size="16" font-weight="bold"`, "Operations a second")
	y += rowHeight
	text(8, "", "Each group has its own scale. "+conditions())
	for _, h := range measured {
		y += rowHeight * 8 / 5
		text(8, ` font-weight="bold"`, h.name)
		var fastest float64
		for _, r := range h.results {
			fastest = max(fastest, r.rate())
		}
		for _, r := range h.results {
			y += rowHeight
			width, colour, label := max(1, int(longestBar*r.rate()/fastest)), peerColour, grouped(r.rate())
			if r.name != byHandName && r.name != dbosName && r.name != ceiling.name {
				colour = semelColour
				if ratio := r.times(byHandName, h.results); ratio != "" {
					label += " (" + ratio + "× by hand)"
				} else if ratio := r.times(dbosName, h.results); ratio != "" {
					label += " (" + ratio + "× DBOS)"
				}
			}
			text(barsStart-8, ` text-anchor="end"`, r.name)
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="14" rx="2" fill="%s"/>`+"\n", barsStart, y-12, width, colour)
			text(barsStart+width+6, "", label)
		}
	}
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">
<title>Operations a second of Semel and its peers</title>
%s</svg>
`, chartWidth, y+rowHeight/2, textColour, &body)
	return os.WriteFile(path, []byte(svg), 0o644)
}
