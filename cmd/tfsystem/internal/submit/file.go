package submit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// maxSubmission has room for the largest inline content with every byte escaped.
const maxSubmission = 8 * schemas.MaxInlineContent

// submission is the part of a schemas.Job that people write, with the credentials that a job has only sealed.
type submission struct {
	// These let the file be checked in an editor, and published by hand as well. They have no effect.
	Schema  string `json:"$schema"`
	Version int    `json:"version"`
	ID      string `json:"id"`
	Key     string `json:"key"`

	Target    schemas.Target   `json:"target"`
	Kind      string           `json:"kind"`
	Action    schemas.Action   `json:"action"`
	Spec      json.RawMessage  `json:"spec"`
	Sensitive *bool            `json:"sensitive"`
	Timeout   schemas.Duration `json:"timeout"`
	Access    *schemas.Access  `json:"access"`
}

// Read returns the request that a file describes, and whether the file gives an id, which is not used.
func Read(from io.Reader) (request broker.Request, hasID bool, err error) {
	s, err := decode(from)
	if err != nil {
		return request, false, err
	}
	spec, err := s.decodeSpec()
	return broker.Request{
		Action: s.Action, Spec: spec, Sensitive: s.Sensitive, Timeout: time.Duration(s.Timeout),
		Recipients: []broker.Recipient{{Target: s.Target, Access: s.Access}},
	}, s.ID != "", cmp.Or(s.check(), err)
}

func decode(from io.Reader) (s submission, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxSubmission+1))
	switch {
	case err != nil:
		return s, err
	case len(text) > maxSubmission:
		return s, fmt.Errorf("it is over %d MiB", maxSubmission>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return s, errors.New("it is not UTF-8; save it in that encoding")
	case len(bytes.TrimSpace(text)) == 0:
		return s, errors.New("it is empty")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return s, explainJSON(text, err)
	}
	if rest := bytes.TrimSpace(text[decoder.InputOffset():]); len(rest) > 0 {
		return s, errors.New("there is more text after the job; a file holds one job")
	}
	return s, refuseDuplicateKeys(json.NewDecoder(bytes.NewReader(text)))
}

func explainJSON(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:max(offset-1, 0)], []byte("\n")) }
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return fmt.Errorf("line %d is not JSON: %w", line(syntax.Offset), err)
	}
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return fmt.Errorf("line %d: %s cannot be a JSON %s", line(wrong.Offset), cmp.Or(wrong.Field, "a job"), wrong.Value)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it ends before its last closing bracket")
	}
	return fmt.Errorf("%s; see tfsystem submit --help", strings.TrimPrefix(err.Error(), "json: "))
}

// refuseDuplicateKeys reads one well-formed value. Of two hosts or two paths, encoding/json would silently take the last.
func refuseDuplicateKeys(decoder *json.Decoder) error {
	opening, err := decoder.Token()
	if _, nests := opening.(json.Delim); !nests {
		return err
	}
	for seen := map[json.Token]bool{}; decoder.More(); {
		if opening == json.Delim('{') {
			name, err := decoder.Token()
			if err != nil || seen[name] {
				return cmp.Or(err, fmt.Errorf("%q is given twice", name))
			}
			seen[name] = true
		}
		if err := refuseDuplicateKeys(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

func (s submission) check() error {
	switch {
	case s.Version > schemas.Version:
		return fmt.Errorf("version: this tfsystem reads versions up to %d; upgrade it", schemas.Version)
	case s.Target.Host == "":
		return errors.New(`it needs a target, such as "target": {"host": "web1"}`)
	case s.Action != schemas.Observe && s.Action != schemas.Converge:
		return fmt.Errorf("action: must be %q to read or %q to change", schemas.Observe, schemas.Converge)
	case s.Timeout < 0:
		return errors.New("timeout: cannot be negative")
	}
	for _, name := range []string{s.Target.Host, cmp.Or(s.Target.Address, s.Target.Host)} {
		if _, err := schemas.ParseEndpoint(name); err != nil {
			return fmt.Errorf("target: %w", err)
		}
	}
	if err := schemas.CheckPool(s.Target.Pool); err != nil && s.Target.Pool != "" {
		return fmt.Errorf("target.pool: %w", err)
	}
	return nil
}

func (s submission) decodeSpec() (schemas.Spec, error) {
	kinds := append(all.Kinds(), jobs.ReadOnly[kinds.Ping, struct{}](nil)) // Workers answer a ping themselves.
	i := slices.IndexFunc(kinds, func(kind jobs.Kind) bool { return kind.Name == s.Kind })
	if i < 0 {
		names := lists.Map(kinds, func(kind jobs.Kind) string { return kind.Name })
		slices.Sort(names)
		return nil, fmt.Errorf("kind: %q is none of %s", s.Kind, strings.Join(names, ", "))
	}
	if s.Spec == nil {
		s.Spec = json.RawMessage("{}")
	}
	spec, err := kinds[i].Decode(s.Spec)
	if err != nil {
		return nil, fmt.Errorf("spec: %w", err)
	}
	return spec, nil
}
