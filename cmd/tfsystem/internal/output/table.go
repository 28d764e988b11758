package output

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
)

// pageSize is the number of entries that are aligned together, and so held in memory.
const pageSize = 1000

// Table prints entries in aligned columns, or as JSON lines.
type Table struct {
	// Header is printed before the first entry.
	Header []string

	entries int
	asJSON  bool
	out     *bufio.Writer
	columns *tabwriter.Writer
}

// List prints the table that fill fills, even if that fails. In place of an empty table, people get the note ifEmpty.
func (c *Console) List(asJSON bool, ifEmpty string, fill func(*Table) error) error {
	buffered := bufio.NewWriter(c)
	table := &Table{asJSON: asJSON, out: buffered, columns: tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)}
	err := cmp.Or(fill(table), table.flush())
	if err == nil && table.entries == 0 && !asJSON {
		c.Note(ifEmpty)
	}
	return err
}

// Add prints an entry: its value as JSON, or else its rows.
func (t *Table) Add(value any, rows ...[]string) error {
	t.entries++
	if t.asJSON {
		return writeJSON(t.out, value)
	}
	if t.entries == 1 {
		t.addRow(t.Header)
	}
	for _, row := range rows {
		t.addRow(row)
	}
	if t.entries%pageSize == 0 || len(rows) > pageSize {
		return t.flush()
	}
	return nil
}

func (t *Table) addRow(cells []string) {
	for i, cell := range cells {
		cells[i] = Escape(cell)
	}
	fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
}

func (t *Table) flush() error { return cmp.Or(t.columns.Flush(), t.out.Flush()) }

// Rows prints a whole table.
func (c *Console) Rows(header []string, rows [][]string) {
	c.err = c.List(false, "", func(table *Table) error {
		table.Header = header
		return table.Add(nil, rows...)
	})
}
