package exec

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

const barWidth = 30

// bar counts the hosts that have finished, on one line of a terminal.
type bar struct {
	out                  io.Writer
	total, ended, failed int
}

func newBar(out *output.Console, total int) *bar {
	b := &bar{out: io.Discard, total: total}
	if file, is := out.Stderr.(*os.File); is && term.IsTerminal(int(file.Fd())) {
		b.out = file
	}
	b.draw()
	return b
}

func (b *bar) advance(failed bool) {
	if b.ended++; failed {
		b.failed++
	}
	b.draw()
}

func (b *bar) draw() {
	fmt.Fprintf(b.out, "[%-*s] %d/%d hosts, %d failed", barWidth, strings.Repeat("#", barWidth*b.ended/b.total), b.ended, b.total, b.failed)
}

func (b *bar) clear() { fmt.Fprint(b.out, "\r\x1b[K") }
