package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
)

// login is the connection that manages the host, as its firewall sees that. What is not known is zero.
type login struct {
	from, to netip.Addr
	port     int
	device   string
	// local says that it passes no firewall: it is no SSH, or comes from the host itself.
	local bool
}

// loginScript prints SSH_CONNECTION and then the route back, or "hidden", or nothing. Since sudo and doas
// drop that variable, it is looked for in the processes that led to this one.
const loginScript = `pid=$$ hidden=
[ -r /proc/$$/stat ] || hidden=hidden
while [ -z "$SSH_CONNECTION" ] && { read -r stat <"/proc/$pid/stat"; } 2>/dev/null; do
	case $stat in *'(sshd'* | *'(dropbear'*) hidden=hidden; break ;; esac
	SSH_CONNECTION=$({ tr '\000' '\n' <"/proc/$pid/environ"; } 2>/dev/null | sed -n 's/^SSH_CONNECTION=//p')
	set -- ${stat##*) }
	pid=$2
done
set -- $SSH_CONNECTION
echo "${SSH_CONNECTION:-$hidden}"
[ $# != 4 ] || ip route get "${1%\%*}" from "${3%\%*}" 2>/dev/null || :`

func findLogin(ctx context.Context, host jobs.Host) (login, error) {
	printed, err := jobs.Must(ctx, host.Lookup, "find the addresses of this connection", loginScript)
	return parseLogin(printed), err
}

func parseLogin(printed string) (l login) {
	connection, route, _ := strings.Cut(printed, "\n")
	words := strings.Fields(connection)
	if len(words) != 4 {
		return login{local: len(words) == 0}
	}
	address := func(text string) netip.Addr {
		parsed, _ := netip.ParseAddr(text) // It then counts as not known.
		return parsed.Unmap().WithZone("")
	}
	l.from, l.to = address(words[0]), address(words[2])
	if port, err := strconv.ParseUint(words[3], 10, 16); err == nil {
		l.port = int(port)
	}
	hops := strings.Fields(route)
	if at := slices.Index(hops, "dev"); at >= 0 && at+1 < len(hops) {
		l.device = hops[at+1]
	}
	l.local = l.to.IsLoopback() || l.from.IsValid() && l.from == l.to
	return l
}

func (l login) String() string {
	if !l.from.IsValid() {
		return "the next login, whose address the host does not tell"
	}
	return fmt.Sprintf("the next login, from %s to port %d", l.from, l.port)
}
