package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
)

// pageSize is the number of entries that are aligned together, and so held in memory.
const pageSize = 1000

// listing prints entries as a table or as JSON lines. Hosts wrote some of the
// text, so nothing in it may reach a terminal as a control character.
type listing struct {
	header  []string
	entries int

	asJSON bool
	out    *bufio.Writer
	table  *tabwriter.Writer
}

func newListing(out io.Writer, asJSON bool) *listing {
	buffered := bufio.NewWriter(out)
	return &listing{asJSON: asJSON, out: buffered, table: tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)}
}

// add prints an entry: its value as JSON, or its rows in the table.
func (l *listing) add(value any, rows ...[]string) error {
	l.entries++
	if l.asJSON {
		encoded, err := json.Marshal(value)
		if err == nil {
			_, err = fmt.Fprintln(l.out, escapeUnprintable(string(encoded), jsonEscape))
		}
		return err
	}
	if l.entries == 1 {
		l.addRow(l.header)
	}
	for _, row := range rows {
		l.addRow(row)
	}
	if l.entries%pageSize == 0 || len(rows) > pageSize {
		return l.flush()
	}
	return nil
}

func (l *listing) addRow(cells []string) {
	for i, cell := range cells {
		cells[i] = escapeUnprintable(cell, goEscape)
	}
	fmt.Fprintln(l.table, strings.Join(cells, "\t"))
}

func (l *listing) flush() error { return cmp.Or(l.table.Flush(), l.out.Flush()) }

func escapeUnprintable(text string, escape func(rune) string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if strconv.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(escape(r))
		}
	}
	return safe.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func jsonEscape(r rune) (escaped string) {
	for _, unit := range utf16.Encode([]rune{r}) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}
