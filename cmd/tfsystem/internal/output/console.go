// Package output prints for people and as JSON lines. Hosts wrote some of the text,
// so whatever it formats has its control characters escaped.
package output

import (
	"cmp"
	"fmt"
	"io"
	"os"
)

// PrivateAdvice follows the news that a file holds private content.
const PrivateAdvice = "Keep it out of version control."

// Console is a command's standard output and standard error. After a failed write it writes
// no more, so a command need only check Err where it would otherwise go on for long.
type Console struct {
	Stdout, Stderr io.Writer
	err            error
}

// Write writes to standard output, and escapes nothing.
func (c *Console) Write(data []byte) (written int, _ error) {
	if c.err == nil {
		written, c.err = c.Stdout.Write(data)
	}
	return written, c.err
}

// Err is the first failure to print.
func (c *Console) Err() error { return c.err }

// Line prints one escaped line.
func (c *Console) Line(format string, args ...any) {
	fmt.Fprintln(c, Escape(fmt.Sprintf(format, args...)))
}

// JSON prints a value as one line.
func (c *Console) JSON(value any) { c.err = cmp.Or(c.err, writeJSON(c, value)) }

// Note prints escaped lines to standard error.
func (c *Console) Note(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(c.Stderr, Escape(line))
	}
}

// MakePrivate must precede private content. If standard output is a file, only its owner may read it from then on.
func (c *Console) MakePrivate() error {
	file, isFile := c.Stdout.(*os.File)
	if !isFile {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := file.Chmod(info.Mode() &^ 0o077); err != nil {
		return fmt.Errorf("the output would hold private content, and its mode cannot be changed; send it to a file that you own: %w", err)
	}
	c.Note("The output holds private content, so only its owner may read it. " + PrivateAdvice)
	return nil
}
