package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history/summary"
)

// errBlank keeps a shell variable that is not set from selecting everything.
var errBlank = errors.New("it is empty")

// addNameFlag adds a string flag that cannot be empty, or be given twice.
func addNameFlag(command *cobra.Command, value *string, name, usage string) {
	command.Flags().Func(name, usage, func(text string) error {
		switch {
		case text == "":
			return errBlank
		case *value != "":
			return errors.New("it takes one value, and is given twice")
		}
		*value = text
		return nil
	})
}

func addStatusFlag(command *cobra.Command, states *[]summary.State) {
	const names = "queued, running, changed, unchanged, differs or failed"
	command.Flags().Func("status", "only jobs with one of these comma-separated `statuses`: "+names, func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			i := slices.Index(summary.StateNames[:], strings.TrimSpace(name))
			if i < 0 {
				return errors.New("want " + names)
			}
			*states = append(*states, summary.State(i))
			if summary.State(i) == summary.Unchanged {
				*states = append(*states, summary.Differs) // A read that found drift has changed nothing.
			}
		}
		return nil
	})
}

const timeHelp = "\n\nA time is an age (90s, 2h, 30d, 1d12h), a local date or time (2026-03-02, '2026-03-02 09:14'), or an RFC 3339 timestamp."

// addTimeFlag leaves the moment zero unless the flag is given. It ends the command's help with timeHelp.
func addTimeFlag(command *cobra.Command, moment *time.Time, name, usage string) {
	command.Long = strings.TrimSuffix(command.Long, timeHelp) + timeHelp
	command.Flags().Func(name, usage, func(text string) (err error) {
		*moment, err = parseTime(text, time.Now())
		return err
	})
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

// readSecret reads the file that a flag names, if it does. An empty secret would read as a flag that was not given.
func readSecret(flag, path string, oneLine bool) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := os.ReadFile(path)
	secret := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag, err)
	case oneLine && (secret == "" || strings.Contains(secret, "\n")):
		return "", fmt.Errorf("%s: %s must hold one line, the password", flag, path)
	case secret == "":
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	}
	return secret, nil
}

func addJSONFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print one JSON object per line")
}
