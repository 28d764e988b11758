package pyyaml

import (
	"encoding/json"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// jsonReader reads by tokens, as decoding into a map would lose the order of keys and the lines.
type jsonReader struct {
	source
	text    string
	tokens  *json.Decoder
	line    int
	counted int64 // the offset up to which lines are counted
}

func (s source) loadJSON(text string) (vars.Value, error) {
	r := jsonReader{source: s, text: text, tokens: json.NewDecoder(strings.NewReader(text)), line: 1}
	r.tokens.UseNumber()
	return r.value()
}

func (r *jsonReader) value() (vars.Value, error) {
	token, err := r.tokens.Token()
	if err != nil {
		return nil, err
	}
	offset := r.tokens.InputOffset()
	r.line += strings.Count(r.text[r.counted:offset], "\n")
	r.counted = offset

	switch token := token.(type) {
	case json.Delim:
		if token == '[' {
			return r.array()
		}
		return r.object()
	case json.Number:
		if !strings.ContainsAny(string(token), ".eE") {
			return Integer(string(token), r.at(r.line)), nil
		}
		number, _ := strconv.ParseFloat(string(token), 64) // out of range is infinite, as in Python
		return number, nil
	case string:
		return r.source.text(token, r.line), nil
	}
	return token, nil
}

func (r *jsonReader) array() (vars.Value, error) {
	list := []vars.Value{}
	for r.tokens.More() {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := r.tokens.Token()
	return list, err
}

func (r *jsonReader) object() (vars.Value, error) {
	dict := &vars.Dict{}
	for r.tokens.More() {
		key, err := r.tokens.Token()
		if err != nil {
			return nil, err
		}
		value, err := r.value()
		if err != nil {
			return nil, err
		}
		dict.Set(key, value)
	}
	_, err := r.tokens.Token()

	// JSON has no tags, so Ansible writes !vault and !unsafe as objects.
	if _, has := dict.Get("__ansible_vault"); has {
		return vaulted(r.at(r.line)), err
	}
	if unsafe, has := dict.Get("__ansible_unsafe"); has {
		if template, is := unsafe.(vars.Template); is {
			return template.Text, err
		}
		return unsafe, err
	}
	return dict, err
}
