package syntax

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// Options say how text is cut into tags.
type Options struct {
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	Newline                    string
	TrimBlocks, LstripBlocks   bool
	KeepTrailingNewline        bool
	// RawStrings leaves backslashes alone in the strings of {{ }}, as Ansible does in variables, where YAML has had its turn at them.
	RawStrings bool
}

// Defaults are the options of Ansible's template module.
var Defaults = Options{
	BlockStart: "{%", BlockEnd: "%}",
	VariableStart: "{{", VariableEnd: "}}",
	CommentStart: "{#", CommentEnd: "#}",
	Newline: "\n", TrimBlocks: true,
}

const headerPrefix = "#jinja2:"

// HasHeader tells whether the first line sets options.
func HasHeader(text string) bool { return strings.HasPrefix(text, headerPrefix) }

// HasJinja tells whether Ansible takes the text for a template. It leaves any other as it is, line endings included.
func HasJinja(text string) bool {
	return HasHeader(text) || strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}

// CutHeader applies a first line such as "#jinja2: lstrip_blocks: True", and returns the text after it.
func (o *Options) CutHeader(text string) (rest string, err error) {
	header, has := strings.CutPrefix(text, headerPrefix)
	if !has {
		return text, nil
	}
	header, rest, has = strings.Cut(header, "\n")
	if !has {
		return "", errors.New("the #jinja2: header must end with a newline")
	}
	for pair := range strings.SplitSeq(header, ",") {
		key, value, _ := strings.Cut(pair, ":")
		if err := o.set(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			return "", err
		}
	}
	if o.BlockStart == o.VariableStart || o.BlockStart == o.CommentStart || o.VariableStart == o.CommentStart {
		return "", errors.New("#jinja2: blocks, variables and comments must start differently")
	}
	if o.Newline != "\n" && o.Newline != "\r\n" && o.Newline != "\r" {
		return "", errors.New(`#jinja2: newline_sequence must be '\n', '\r\n' or '\r'`)
	}
	return rest, nil
}

func (o *Options) set(key, literal string) error {
	flags := map[string]*bool{"trim_blocks": &o.TrimBlocks, "lstrip_blocks": &o.LstripBlocks, "keep_trailing_newline": &o.KeepTrailingNewline}
	texts := map[string]*string{
		"block_start_string": &o.BlockStart, "block_end_string": &o.BlockEnd,
		"variable_start_string": &o.VariableStart, "variable_end_string": &o.VariableEnd,
		"comment_start_string": &o.CommentStart, "comment_end_string": &o.CommentEnd,
		"newline_sequence": &o.Newline,
	}
	switch {
	case flags[key] != nil:
		if literal != "True" && literal != "False" {
			return errors.New("#jinja2: " + key + " must be True or False, with a capital and without quotes")
		}
		*flags[key] = literal == "True"
		return nil
	case texts[key] != nil:
		const longest = 64
		if len(literal) < 3 || len(literal) > longest || stringLength(literal) != len(literal) || !utf8.ValidString(literal) {
			return errors.New("#jinja2: " + key + " must be a short text in quotes")
		}
		text, err := unescape(literal[1 : len(literal)-1])
		*texts[key] = text
		return err
	}
	return errors.New("the #jinja2: header takes `key: value` pairs for trim_blocks, lstrip_blocks, keep_trailing_newline, newline_sequence and the six delimiters")
}
