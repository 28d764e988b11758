package inventory

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// Text that is pasted from a page or a word processor brings characters that look like a space, a quote, a hyphen or nothing.
// Ansible takes them for part of a name, and so dials another host, or drops the user or the port.

var loginVariable = regexp.MustCompile(`^ansible_(ssh_)?(host|port|user|private_key_file)$|^ansible_become(_user)?$`)

func isLookalike(r rune) bool {
	return r > unicode.MaxASCII && (unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Pi, unicode.Pf) || r >= '‐' && r <= '―' || r == '−' || r == '„')
}

func checkPlain(what, text string) error {
	if at := strings.IndexFunc(text, isLookalike); at >= 0 {
		return fmt.Errorf("%s holds %U, which is invisible or only looks like a space, a quote or a hyphen; type it again", what, []rune(text[at:])[0])
	}
	return nil
}

// checkName takes that of a host, a group or a variable.
func checkName(of, name string) error {
	if name == "" {
		return fmt.Errorf("the %s has no name", of)
	}
	return checkPlain("the "+of+"'s name", name)
}

func checkVariable(key, value vars.Value) error {
	name, isText := key.(string)
	if !isText {
		return nil // No template can ask for it.
	}
	if text, isText := value.(string); isText && strings.HasPrefix(name, "ansible_") && loginVariable.MatchString(name) {
		return checkPlain(name, text)
	}
	return checkName("variable", name)
}
