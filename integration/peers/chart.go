//go:build linux

package main

import (
	"fmt"
	"html"
	"strings"
)

// chart returns an SVG image with a panel of bars for each charted row, each to its own scale.
func (all results) chart() string {
	const width, labelWidth, barWidth, lineHeight = 720, 160, 460, 22
	var body strings.Builder
	y := 8
	for _, r := range rows {
		var fastest float64
		for _, s := range r.series {
			value, _ := all[r.name].median(figure{s.name, rate})
			fastest = max(fastest, value)
		}
		if !r.charted || fastest == 0 {
			continue
		}
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y+16, html.EscapeString(r.title))
		y += lineHeight + 2
		for _, s := range r.series {
			value, known := all[r.name].median(figure{s.name, rate})
			if !known {
				continue
			}
			colour, length := "#9aa5b1", int(value/fastest*barWidth)+1
			if s.setup.product == sluice {
				colour = "#0b6fb8"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="16" fill="%s"/><text x="%d" y="%[2]d">%[9]s/s</text>`+"\n",
				labelWidth-8, y+13, html.EscapeString(s.name), labelWidth, y, length, colour, labelWidth+length+6, number(value))
			y += lineHeight
		}
		y += 10
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#1f2933">
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, width, y, &body)
}
