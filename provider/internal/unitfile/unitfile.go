// Package unitfile formats systemd unit files from Terraform values.
package unitfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Sections and Rules describe Format's argument in the reference pages.
const (
	Sections = "A map of sections, each a map of settings, named as systemd names them: `{ Service = { User = \"app\" } }`."
	Rules    = "| Value | Is written as |\n|---|---|\n" +
		"| A string | systemd's own syntax: `%i`, `$MAINPID`, quotes and backslashes keep their meaning, so write `%%` for a percent sign. |\n" +
		"| A number, a bool, `null` | The number; `yes` or `no`; nothing. |\n" +
		"| A list | One line for each element, in order. A first element `\"\"` resets the setting, as drop-ins need. |\n" +
		"| A list in a list, for `ExecStart` and the other commands | One command whose arguments are **literal**, whatever they hold. " +
		"The program may have systemd's prefixes, such as `-`. |\n" +
		"| A map, for `Environment` | One variable a line, with its value **literal**. |\n\n" +
		"Use the literal forms for text that you did not write. A string can never add or swallow a line: " +
		"one with a line break or a final backslash is an error, except that lines continued with a backslash are joined. " +
		"Space around a string is dropped, as systemd would drop it. An `Environment` string such as `A=two words` is quoted for you.\n\n" +
		"`Unit` comes first, `Install` last, and other sections between them by name. Within a section resets come first, then the settings by name."
)

// maxLine is the longest line that systemd reads.
const maxLine = 1<<20 - 1

var validName = regexp.MustCompile(`^[A-Z][\w.-]*$`)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is not a name that systemd reads; spell it as systemd does, such as Service or ExecStart", name)
	}
	return nil
}

// Format returns the unit file for a known map of sections.
func Format(value types.Dynamic) (string, error) {
	raw, err := value.ToTerraformValue(context.Background())
	if err != nil {
		return "", err
	}
	var sections map[string]tftypes.Value
	if raw.As(&sections) != nil {
		return "", errors.New("must be a map of sections, such as { Service = { ... } }")
	}
	rank := map[string]int{"Unit": -1, "Install": 1}
	names := slices.SortedFunc(maps.Keys(sections), func(a, b string) int { return cmp.Or(rank[a]-rank[b], strings.Compare(a, b)) })
	var parts []string
	for _, name := range names {
		if sections[name].IsNull() {
			continue
		}
		part, err := formatSection(name, sections[name])
		if err != nil {
			return "", err
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return "", errors.New("needs at least one section, since systemd takes an empty file for a mask")
	}
	return strings.Join(parts, "\n"), nil
}

func formatSection(name string, section tftypes.Value) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	var settings map[string]tftypes.Value
	if section.As(&settings) != nil {
		return "", fmt.Errorf("%s must be a map of settings", name)
	}
	var resets, lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := checkName(key); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		values, err := formatSetting(key, settings[key])
		if err != nil {
			return "", fmt.Errorf("%s.%s %w", name, key, err)
		}
		for i, value := range values {
			switch line := key + "=" + value + "\n"; {
			case len(line) > maxLine:
				return "", fmt.Errorf("%s.%s is longer than systemd's limit of 1 MiB a line", name, key)
			case i == 0 && value == "": // Some resets clear other keys too, as OnCalendar= does OnBootSec.
				resets.WriteString(line)
			default:
				lines.WriteString(line)
			}
		}
	}
	return "[" + name + "]\n" + resets.String() + lines.String(), nil
}

// formatSetting returns what follows "key=" on each of a setting's lines.
func formatSetting(key string, setting tftypes.Value) (values []string, err error) {
	var elements []tftypes.Value
	if setting.As(&elements) != nil {
		elements = []tftypes.Value{setting}
	}
	for _, element := range elements {
		more, err := formatElement(key, element)
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	return values, nil
}

func formatElement(key string, element tftypes.Value) ([]string, error) {
	var (
		flag      bool
		words     []tftypes.Value
		variables map[string]tftypes.Value
	)
	switch {
	case element.IsNull():
		return nil, nil
	case element.As(&flag) == nil && flag:
		return []string{"yes"}, nil
	case element.As(&flag) == nil:
		return []string{"no"}, nil
	case key == environment && element.As(&variables) == nil:
		return formatVariables(variables)
	case commandKey.MatchString(key) && element.As(&words) == nil:
		line, err := formatCommand(words)
		return []string{line}, err
	}
	text, ok := textOf(element)
	if !ok {
		return nil, errors.New("must be a string, a number, a bool or a list of them; only Environment takes a map, and only commands a list of lists")
	}
	line, err := formatSyntax(key, text)
	return []string{line}, err
}

// textOf converts as Terraform's tostring does.
func textOf(value tftypes.Value) (text string, ok bool) {
	var (
		number big.Float
		flag   bool
	)
	switch {
	case value.IsNull():
		return "", false
	case value.As(&number) == nil:
		return number.Text('f', -1), true
	case value.As(&flag) == nil:
		return strconv.FormatBool(flag), true
	}
	err := value.As(&text)
	return text, err == nil
}
