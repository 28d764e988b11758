package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas/lists"
)

var shorthands = []string{"@reboot", "@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}

// longhands spell out the shorthands, at which a BusyBox built without crond's -d option crashes.
var longhands = map[string]string{
	"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
	"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
}

// scheduleField is one of the five fields of a schedule.
type scheduleField struct {
	noun        string
	first, last int
	// names stand for the values from first on.
	names []string
}

const weekdayField, lateSunday = 4, 7

var scheduleFields = []scheduleField{
	{noun: "minute", last: 59},
	{noun: "hour", last: 23},
	{noun: "day of the month", first: 1, last: 31},
	{noun: "month", first: 1, last: 12, names: strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	weekdayField: {noun: "day of the week", last: lateSunday, names: strings.Fields("sun mon tue wed thu fri sat")},
}

// Schedule is five fields, or a shorthand such as @daily.
type Schedule string

// Check accepts what every cron understands. Several install
// a backward range or a number out of range, and then run it never or always.
func (s Schedule) Check() error {
	schedule := string(s)
	words := strings.Fields(schedule)
	switch {
	case strings.ContainsAny(schedule, "\r\n"):
		return errors.New("must be one line, with no newline in it")
	case len(words) == 1 && slices.Contains(shorthands, words[0]):
		return nil
	case len(words) != len(scheduleFields) || words[0][0] == '@':
		return fmt.Errorf("must be five fields (minute, hour, day of the month, month, day of the week) or one of %s, not %q",
			strings.Join(shorthands, ", "), schedule)
	}
	for i, word := range words {
		if _, err := scheduleFields[i].values(word); err != nil {
			return fmt.Errorf("in the %s, %w", scheduleFields[i].noun, err)
		}
	}
	return nil
}

// Clean separates the fields by one space.
func (s Schedule) Clean() string { return strings.Join(strings.Fields(string(s)), " ") }

// fields returns those to write. BusyBox would take Sunday as 7 for every day.
func (s Schedule) fields(dialect Dialect) []string {
	schedule := s.Clean()
	if longhand, has := longhands[schedule]; has && dialect == BusyBox {
		schedule = longhand
	}
	words := strings.Fields(schedule)
	if dialect != BusyBox || len(words) != len(scheduleFields) || !strings.Contains(words[weekdayField], "7") {
		return words
	}
	days, _ := scheduleFields[weekdayField].values(words[weekdayField]) // The schedule has been checked.
	list := lists.Map(days, func(day int) string { return strconv.Itoa(day % lateSunday) })
	words[weekdayField] = strings.Join(lists.Sorted(list), ",")
	return words
}

// values expands a list such as "1,10-20/5".
func (f scheduleField) values(list string) (values []int, err error) {
	for item := range strings.SplitSeq(list, ",") {
		span, stepText, stepped := strings.Cut(item, "/")
		from, to, err := f.span(span)
		if err != nil {
			return nil, err
		}
		step := 1
		if stepped {
			var isNumber bool
			if step, isNumber = number(stepText); !isNumber || step < 1 || step > f.last-f.first+1 {
				return nil, fmt.Errorf("the step of %q must be from 1 to %d", item, f.last-f.first+1)
			}
			if !strings.ContainsAny(span, "*-") {
				return nil, fmt.Errorf("the step of %q must follow * or a range, as in %d-%d/%d", item, from, f.last, step)
			}
		}
		for value := from; value <= to; value += step {
			values = append(values, value)
		}
	}
	return values, nil
}

func (f scheduleField) span(text string) (from, to int, err error) {
	if text == "*" {
		return f.first, f.last, nil
	}
	start, end, isRange := strings.Cut(text, "-")
	if from, err = f.value(start); err != nil || !isRange {
		return from, from, err
	}
	if to, err = f.value(end); err == nil && to < from {
		err = fmt.Errorf("the range %q runs backwards; write it as %d-%d,%d-%d", text, from, f.last, f.first, to)
	}
	return from, to, err
}

func (f scheduleField) value(text string) (int, error) {
	if index := slices.Index(f.names, strings.ToLower(text)); index >= 0 && len(text) == len(f.names[index]) {
		return f.first + index, nil
	}
	if value, isNumber := number(text); isNumber && value >= f.first && value <= f.last {
		return value, nil
	}
	if f.names != nil {
		return 0, fmt.Errorf("%q is neither a number from %d to %d nor a name such as %s", text, f.first, f.last, f.names[1])
	}
	return 0, fmt.Errorf("%q is not a number from %d to %d", text, f.first, f.last)
}

func number(text string) (int, bool) {
	value, err := strconv.ParseUint(text, 10, 8)
	return int(value), err == nil
}
