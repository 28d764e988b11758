package main

import (
	"bytes"
	"fmt"
	"html"
)

// The plot's measures, in pixels.
const (
	plotWidth   = 880
	columnWidth = 350
	labelWidth  = 170
	longestBar  = 280
	rowHeight   = 22
)

var colors = map[side]string{product: "#0b6bcb", earlier: "#9aa4af", bareSFTP: "#9aa4af", floor: "#9aa4af", ansible: "#d9822b", script: "#9aa4af", shared: "#6aa7e4"}

// plot draws a panel of bars for each case that has a yardstick, with a column for each timed step.
// The bars of a panel share one linear scale.
func plot(chosen []benchCase, results samples) []byte {
	var body bytes.Buffer
	text := func(x, y int, style, content string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, style, html.EscapeString(content))
	}
	columns := []step{firstApply, noChange}
	y := rowHeight + 4
	for column, st := range columns {
		text(labelWidth+column*columnWidth, y, `fill="#57606a"`, string(st)+" (median; each panel has its own scale)")
	}
	for _, c := range chosen {
		var shown []side
		var longest float64
		for _, s := range sides {
			if len(results[series(c.name, noChange, s)]) > 0 {
				shown = append(shown, s)
			}
			for _, st := range columns {
				if values := results[series(c.name, st, s)]; len(values) > 0 {
					longest = max(longest, median(values))
				}
			}
		}
		if len(shown) < 2 {
			continue
		}
		y += rowHeight * 3 / 2
		text(12, y, `font-weight="bold"`, c.title)
		for _, s := range shown {
			y += rowHeight
			text(labelWidth-10, y, `text-anchor="end"`, s.title())
			for column, st := range columns {
				if values := results[series(c.name, st, s)]; len(values) > 0 {
					x, length := labelWidth+column*columnWidth, max(1, int(longestBar*median(values)/longest))
					fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"16\" fill=%q/>\n", x, y-13, length, colors[s])
					text(x+length+6, y, "", st.format(median(values)))
				}
			}
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`, plotWidth, y+rowHeight, &body)
}
