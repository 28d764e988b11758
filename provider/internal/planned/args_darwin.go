package planned

import (
	"encoding/binary"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// engineArgs is the command line of Terraform. The kernel gives a count, the program's path, the arguments and the environment.
func engineArgs() []string {
	raw, err := unix.SysctlRaw("kern.procargs2", os.Getppid())
	if err != nil || len(raw) < 4 {
		return nil
	}
	count, words := int(binary.NativeEndian.Uint32(raw)), strings.FieldsFunc(string(raw[4:]), func(r rune) bool { return r == 0 })
	if len(words) <= count {
		return nil
	}
	return words[1 : 1+count]
}
