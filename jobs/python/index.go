package python

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// netrcScript lends pip a private copy of the login's .netrc with one entry more. printf is a builtin.
const netrcScript = `lent=$(mktemp) || exit
trap 'rm -f "$lent"' EXIT
trap 'exit 143' TERM HUP INT
{ cat "${NETRC:-$HOME/.netrc}" 2>/dev/null; printf '\n\n%s\n' "$NETRC_ENTRY"; } >"$lent" || exit
unset NETRC_ENTRY
export NETRC="$lent"
`

// netrcWord is what the .netrc readers of all versions of Python take literally.
var netrcWord = regexp.MustCompile(`^[[:graph:]]+$`)

// indexAccess returns the start of a script and the variables that lead a manager to an index.
// pip puts its index's URL on the command line of the child that builds a source
// package, so it gets the credentials apart, where a .netrc can express them.
func indexAccess(indexURL string, uv bool) (script string, env map[string]string) {
	address, err := url.Parse(indexURL)
	switch {
	case indexURL == "" || err != nil:
		return "", nil
	case uv:
		return "", map[string]string{"UV_DEFAULT_INDEX": indexURL, "UV_INDEX_URL": indexURL} // The second is for old releases.
	}
	user := address.User.Username()
	password, _ := address.User.Password()
	if !netrcWord.MatchString(user) || !netrcWord.MatchString(password) || strings.ContainsAny(user+password, `"'\#`) {
		return "", map[string]string{"PIP_INDEX_URL": indexURL}
	}
	address.User = nil
	return netrcScript, map[string]string{
		"PIP_INDEX_URL": address.String(),
		"NETRC_ENTRY":   fmt.Sprintf("machine %s login %s password %s", strings.ToLower(address.Hostname()), user, password),
	}
}
