package kinds

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// Selection says which entries of a directory to list. The zero value has all of its own.
type Selection struct {
	// Recursive takes in all beneath it, on its file system.
	Recursive bool `json:"recursive,omitempty" attr:"optional"`
	// Patterns, unless there are none, have one for each entry's own name.
	Patterns   []NamePattern `json:"patterns,omitempty" attr:"optional"`
	Type       EntryType     `json:"type,omitempty" attr:"optional"`
	OlderThan  Age           `json:"older_than,omitempty" attr:"optional"`
	LargerThan Size          `json:"larger_than,omitempty" attr:"optional"`
}

// IsZero reports whether it selects just the directory's own entries.
func (s Selection) IsZero() bool {
	return !s.Recursive && len(s.Patterns) == 0 && s.Type == "" && s.OlderThan == "" && s.LargerThan == ""
}

// Check is for the worker, since a plan checks each attribute.
func (s Selection) Check() error {
	for _, f := range field.Of(reflect.TypeOf(s)) {
		if value := f.In(reflect.ValueOf(s)); !value.IsZero() {
			if err := f.Check(value); err != nil {
				return &schemas.FieldError{Field: f.Name, Problem: err}
			}
		}
	}
	return nil
}

// EntryType is a schemas.FileType that can be searched for.
type EntryType schemas.FileType

func (t EntryType) Check() error {
	return field.CheckOneOf(schemas.FileType(t), schemas.Regular, schemas.Directory, schemas.Symlink)
}

// Age is a duration, which may also be in days or weeks.
type Age string

var daysOrWeeks = regexp.MustCompile(`^(\d{1,4})([dw])$`)

// Minutes is rounded up. It is 0 for an age that is not valid.
func (a Age) Minutes() int64 {
	const day = 24 * 60
	if parts := daysOrWeeks.FindStringSubmatch(string(a)); parts != nil {
		count, _ := strconv.ParseInt(parts[1], 10, 64) // They are digits.
		return count * map[string]int64{"d": day, "w": 7 * day}[parts[2]]
	}
	duration, err := time.ParseDuration(string(a))
	if err != nil || duration < time.Minute {
		return 0
	}
	return int64((duration-1)/time.Minute) + 1
}

func (a Age) Check() error {
	if a.Minutes() == 0 {
		return fmt.Errorf(`must be at least a minute, with its unit, such as "90m", "12h", "30d" or "2w", not %q`, a)
	}
	return nil
}

// Size is a number of bytes, or of KiB, MiB, GiB or TiB.
type Size string

var sizeForm = regexp.MustCompile(`^(\d{1,18}) ?(?:([kmgt])(?:ib?)?|b)?$`)

// Bytes is negative for a size that is not valid.
func (s Size) Bytes() int64 {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(string(s)))
	if parts == nil {
		return -1
	}
	count, _ := strconv.ParseInt(parts[1], 10, 64) // They are few enough digits.
	shift := map[string]int{"k": 10, "m": 20, "g": 30, "t": 40}[parts[2]]
	if count >= 1<<(62-shift) {
		return -1
	}
	return count << shift
}

func (s Size) Check() error {
	if s.Bytes() < 0 {
		return fmt.Errorf(`must be a whole number of bytes, or of K, M, G or T, which are powers of 1,024, such as "10M", not %q`, s)
	}
	return nil
}
