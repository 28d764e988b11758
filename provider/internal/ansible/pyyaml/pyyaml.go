// Package pyyaml reads YAML and JSON into the values that Ansible makes of them.
//
// Go's YAML library types scalars by YAML 1.2, and Ansible's by 1.1, where no is false and 1e3 is a string.
// So only the syntax is the library's. No error quotes a value: variables hold secrets.
package pyyaml

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/textfile"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// ErrVaulted is in the error for a vaulted file, and in the vars.Refused for a vaulted value.
var ErrVaulted = errors.New("encrypted with Ansible Vault, which is not supported")

// Load reads a user's file. Strings that hold Jinja become a vars.Template, unless they are marked !unsafe.
// Aliases share their anchor's value, so the result must not be changed.
func Load(file string, data []byte) (vars.Value, error) {
	return source{file: file, templates: true}.load(data)
}

// LoadData is Load for text in which Jinja means nothing.
func LoadData(file string, data []byte) (vars.Value, error) {
	return source{file: file}.load(data)
}

// IsVaulted tells whether a file's text is encrypted as a whole.
func IsVaulted(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "$ANSIBLE_VAULT") }

// Text is the value of a string in a user's file: a vars.Template if it holds Jinja, else itself.
func Text(text string, origin vars.Origin) vars.Value {
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#") || strings.HasPrefix(text, "#jinja2:") {
		return vars.Template{Text: text, Origin: origin}
	}
	return text
}

// source is where values come from.
type source struct {
	file      string
	templates bool
}

func (s source) load(data []byte) (vars.Value, error) {
	text, err := textfile.Decode(s.file, data)
	switch {
	case err != nil:
		return nil, err
	case IsVaulted(text):
		return nil, fmt.Errorf("%s: the file is %w; move it out of the inventory, decrypt its values into sensitive Terraform variables, and pass them in `vars`", s.file, ErrVaulted)
	case json.Valid([]byte(text)):
		return s.loadJSON(text)
	}
	return s.loadYAML(text)
}

func (s source) at(line int) vars.Origin { return vars.Origin{File: s.file, Line: line} }

func (s source) text(text string, line int) vars.Value {
	if !s.templates {
		return text
	}
	return Text(text, s.at(line))
}

func vaulted(origin vars.Origin) vars.Refused {
	return vars.Refused{Err: fmt.Errorf("%s: the value is %w; decrypt it into a sensitive Terraform variable, and pass that in `vars`", origin, ErrVaulted)}
}
