package output

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// pageSize is the number of entries that are aligned together, and so held in memory.
const pageSize = 1000

// Table prints entries in aligned columns, or as JSON lines. The caller must Flush it.
type Table struct {
	// Header is printed before the first entry.
	Header []string

	entries int
	asJSON  bool
	out     *bufio.Writer
	columns *tabwriter.Writer
}

// NewTable returns a table without a header.
func NewTable(out io.Writer, asJSON bool) *Table {
	buffered := bufio.NewWriter(out)
	return &Table{asJSON: asJSON, out: buffered, columns: tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)}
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
		return t.Flush()
	}
	return nil
}

func (t *Table) addRow(cells []string) {
	for i, cell := range cells {
		cells[i] = Escape(cell)
	}
	fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
}

// Flush prints the entries that are still held.
func (t *Table) Flush() error { return cmp.Or(t.columns.Flush(), t.out.Flush()) }

// NeedsNote reports whether a person would see nothing at all, and should be told why.
func (t *Table) NeedsNote() bool { return t.entries == 0 && !t.asJSON }

// Rows prints a whole table.
func (c *Console) Rows(header []string, rows [][]string) {
	table := NewTable(c, false)
	table.Header = header
	c.err = cmp.Or(table.Add(nil, rows...), table.Flush())
}
