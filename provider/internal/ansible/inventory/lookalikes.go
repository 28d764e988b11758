package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// Text that is pasted from a page or a word processor brings characters that look like a space, a quote, a hyphen or nothing.
// Ansible takes them for part of a name, and so dials another host, or drops the user or the port.

var (
	loginVariables = []string{
		"ansible_host", "ansible_port", "ansible_user", "ansible_private_key_file", "ansible_become", "ansible_become_user",
		"ansible_ssh_host", "ansible_ssh_port", "ansible_ssh_user", "ansible_ssh_private_key_file",
	}
	trailingComment = regexp.MustCompile(`\s[#;]`)
)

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

// checkVariable is strict with those that say where and as whom to log in.
func checkVariable(key, value vars.Value) error {
	name, isText := key.(string)
	if !isText {
		return nil // No template can ask for it.
	}
	lower := strings.ToLower(name)
	if !slices.Contains(loginVariables, lower) {
		return checkName("variable", name)
	}
	if name != lower {
		return fmt.Errorf("%s has no effect; write it in lower case", name)
	}
	text, _ := value.(string)
	if trailingComment.MatchString(text) {
		return fmt.Errorf("the comment after %s would be part of its value, as in Ansible; put it on a line of its own", name)
	}
	return checkPlain(name, text)
}
