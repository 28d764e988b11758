package jobs

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Nodes are the plain changes to one path, each as by Host.Change. They start no program if the job has the path's own lock, and the host SFTP.
type Nodes interface {
	// Remove deletes a file or a link, which need not exist.
	Remove(ctx context.Context, path string) (Output, error)
	// MakeDir makes a directory in one that exists, and RemoveDir deletes one that is empty.
	MakeDir(ctx context.Context, path string, wanted Permissions) (Output, error)
	RemoveDir(ctx context.Context, path string) (Output, error)
	// SetPermissions changes those of what path leads to, which has the mode old.
	SetPermissions(ctx context.Context, path string, wanted Permissions, old schemas.Mode) (Output, error)

	// ReadLink returns the target of a symbolic link, or "" if it sees none at the path.
	ReadLink(ctx context.Context, path string) (string, error)
	// WriteLink and RemoveLink take one step, and end with ExitChanged if something other than a link is there.
	WriteLink(ctx context.Context, path, target string) (Output, error)
	RemoveLink(ctx context.Context, path string) (Output, error)
}

// Permissions leave what is nil as it is, or to the system's default.
type Permissions struct {
	Mode     *schemas.Mode
	UID, GID *int64
}

// Changed is the error of a change that prints nothing of use, and may end with ExitChanged.
func Changed(doing string, output Output, err error) error {
	if err == nil && output.ExitCode == ExitChanged {
		return ErrChanged
	}
	return cmp.Or(err, output.Err(doing))
}

// Remove deletes a file that need not exist. An error calls it what.
func Remove(ctx context.Context, host Host, what, file string) error {
	output, err := host.Remove(ctx, file)
	return Changed("delete "+what, output, err)
}

// swapScript must keep mv from following the old link into a directory. Where it cannot be told so, the link's directory is
// the destination. BusyBox's mv then balks at a link that loops, which no reader can miss, and that of macOS at one to the same file.
const swapScript = `staged=%s link=%s
mv -fT "$staged" "$link" 2>/dev/null || mv -f "$staged" "${link%%/*}/" ||
	{ [ -L "$staged" ] && [ -L "$link" ] && { [ ! -e "$link" ] || [ "$staged" -ef "$link" ]; } && rm "$link" && mv "$staged" "${link%%/*}/"; } || exit
sync "${link%%/*}/" 2>/dev/null || :`

// SwapScript replaces a path itself in one step, where WriteFile would follow a link. The new link or file
// is the entry of the same name in dir, which Host.Reserve or Host.Stage has returned.
func SwapScript(dir, at string) string { return Script(swapScript, path.Join(dir, path.Base(at)), at) }

const sumScript = `if command -v shaBITSsum >/dev/null; then sum=shaBITSsum
elif command -v shaBITS >/dev/null; then sum='shaBITS -r'
elif command -v shasum >/dev/null; then sum='shasum -a BITS'
else sum='openssl dgst -shaBITS -r'
fi
`

// SumScript sets $sum to the host's program for the SHA-2 of so many bits. Each line that this prints starts with a digest and a space.
func SumScript(bits int) string { return strings.ReplaceAll(sumScript, "BITS", strconv.Itoa(bits)) }
