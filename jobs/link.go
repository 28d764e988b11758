package jobs

import (
	"context"
	"path"
)

// ReadLink returns the target of a symbolic link, or "" if it sees none at the path.
func ReadLink(ctx context.Context, host Host, at string) (string, error) {
	return Must(ctx, host.Query, "read it", Script(`link=%s; [ ! -L "$link" ] || readlink -n "$link"`, at))
}

// swapScript names the directory as mv's destination. Given the old link, mv would follow it into
// a directory, and only GNU's can be told not to. BusyBox's balks at a link that loops, which no reader can miss.
const swapScript = `staged=%s link=%s
mv -f "$staged" "${link%%/*}/" ||
	{ [ -L "$staged" ] && [ -L "$link" ] && [ ! -e "$link" ] && rm "$link" && mv "$staged" "${link%%/*}/"; } || exit
sync "${link%%/*}/" 2>/dev/null || :`

// SwapScript replaces a path itself in one step, where WriteFile would follow a link. The new link or file
// is the entry of the same name in dir, which Host.Reserve or Host.Stage has returned.
func SwapScript(dir, at string) string { return Script(swapScript, path.Join(dir, path.Base(at)), at) }
