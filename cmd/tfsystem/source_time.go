package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// timeHelp ends the help of a command that has a timeFlag.
const timeHelp = "A time is an age (90s, 2h, 30d, 1d12h), a local date or time (2026-03-02, '2026-03-02 09:14'), or in RFC 3339."

// timeFlag is a flag that names a moment. It is zero unless given.
type timeFlag struct{ time.Time }

func (*timeFlag) Type() string { return "time" }

func (f *timeFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return clock(f.Time)
}

func (f *timeFlag) Set(text string) (err error) {
	f.Time, err = parseTime(text, time.Now())
	return err
}

var (
	timeLayouts = []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	agePattern  = regexp.MustCompile(`^(?:(\d{1,5})d)?((?:[\d.]+[a-z]+)*)$`)
)

func parseTime(text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "now" {
		return now, nil
	}
	for _, layout := range timeLayouts {
		// The zero time would read as a flag that was not given.
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil && moment.Year() > 1 {
			return moment, nil
		}
	}
	if parts := agePattern.FindStringSubmatch(text); parts != nil && text != "" {
		days, _ := strconv.Atoi(parts[1])
		if rest, err := time.ParseDuration("0s" + parts[2]); err == nil {
			return now.Add(-time.Duration(days) * 24 * time.Hour).Add(-rest), nil
		}
	}
	return time.Time{}, errors.New("want an age such as 2h or 30d, a date such as 2026-03-02, or a time such as '2026-03-02 09:14'")
}
