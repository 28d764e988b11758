package shell

import (
	"cmp"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
)

var errWrongPassword error = schemas.Failf(schemas.CodeSudo, "sudo refused the password; correct sudo_password")

var wrongPassword = regexp.MustCompile(`incorrect password|doas: Auth\w+ failed`)

// wantsTerminal is in what sudo says under requiretty.
const wantsTerminal = "must have a tty"

const (
	wantsPassword     = "sudo wants a password; set sudo_password, or give the user NOPASSWD in sudoers"
	notAllowed        = "the user may not run /bin/sh through sudo; allow it in sudoers, or log in as another user"
	doasWantsPassword = "doas wants a password; set sudo_password, or give the user nopass in doas.conf"
)

// sudoRefusals holds words of sudo, sudo-rs and doas, and what they mean.
var sudoRefusals = []struct{ words, message string }{
	{"password is required", wantsPassword},
	{"authentication is required", wantsPassword},
	{"not in the sudoers", notAllowed},
	{"not allowed to", notAllowed},
	{"may not run sudo", notAllowed},
	{"afraid I can't do that", notAllowed},
	{"doas: Authentication required", doasWantsPassword},
	{"doas: Authorization required", doasWantsPassword},
	{"doas: ", "doas refused to start a shell; permit the user /bin/sh in doas.conf, or log in as another user"},
}

// explain says why a session ended before its program began, from what it last said and then printed.
func (a *Account) explain(said, user, printed string) error {
	var failure *schemas.Failure
	switch {
	case said == stepNoSudo:
		failure = schemas.Failf(schemas.CodeSudo, "%s is not installed; install it, or log in as root", cmp.Or(a.rights.Method, schemas.Sudo))
	case said == stepNoTerminal:
		failure = schemas.Failf(schemas.CodeSudo,
			"becoming root takes a terminal here, and the host lacks the program script to make one; install it, or do without requiretty or doas's password")
	case said == stepNotRoot:
		failure = schemas.Failf(schemas.CodePermission, "cannot act as %s: permission denied", user)
	case said == stepRoot && user != "":
		failure = schemas.Failf(schemas.CodeHost, "cannot act as %s; check that the account exists and has not expired", user)
	case said == stepPassword && wrongPassword.MatchString(printed):
		a.rejected.Store(true)
		return errWrongPassword
	case said != "" && a.rights.Sudo:
		failure = schemas.Failf(schemas.CodeSudo, "%s", sudoRefusal(printed))
	default:
		failure = schemas.Failf(schemas.CodeUnsupported,
			"the account's login shell did not start /bin/sh; check for nologin, an expired password or a ForceCommand")
	}
	return failure.WithDetail(printed)
}

func sudoRefusal(printed string) string {
	for _, refusal := range sudoRefusals {
		if strings.Contains(printed, refusal.words) {
			return refusal.message
		}
	}
	return "sudo refused to start a shell; try sudo /bin/sh on the host to see why"
}
