//go:build !darwin

package planned

import (
	"fmt"
	"os"
	"strings"
)

// engineArgs is the command line of Terraform. It is empty on a system that does not tell.
func engineArgs() []string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	return strings.FieldsFunc(string(line), func(r rune) bool { return r == 0 })
}
