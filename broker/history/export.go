package history

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"terraform.local/tfsystem/broker/internal/archive"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

const (
	exportVersion = 1
	// maxExportLine has room for the largest sealed spec, in base64.
	maxExportLine = 256 << 20
)

// exportLine is a line of an export, which is a stored format. The first has
// the version and the last the count. An object comes before the first event that refers to it.
type exportLine struct {
	Version int `json:"tfsystem_history,omitempty"`

	Subject string          `json:"subject,omitempty"`
	Event   json.RawMessage `json:"event,omitempty"`
	Expires time.Time       `json:"expires,omitzero"`

	Object string `json:"object,omitempty"`
	Data   []byte `json:"data,omitempty"`

	Count *int `json:"events,omitempty"`
}

// Export writes the events that the filter selects, and the content that they hold sealed, as JSON lines.
func (l *Log) Export(ctx context.Context, filter Filter, to io.Writer) (count int, err error) {
	buffered := bufio.NewWriter(to)
	encoder, written := json.NewEncoder(buffered), map[string]bool{"": true}
	if err := encoder.Encode(exportLine{Version: exportVersion}); err != nil {
		return 0, err
	}
	err = l.entries(ctx, filter, func(entry Entry) error {
		if name := objectOf(entry.Event); !written[name] {
			data, err := l.source.object(ctx, name)
			written[name] = true
			if err == nil && data != nil {
				err = encoder.Encode(exportLine{Object: name, Data: data})
			}
			if err != nil {
				return err
			}
		}
		count++
		return encoder.Encode(exportLine{Subject: entry.Subject, Event: entry.Data, Expires: entry.expires})
	}, nil)
	// What could be read of a damaged history is a whole export, and the way to save it.
	if err == nil || errors.Is(err, archive.ErrDamaged) {
		err = errors.Join(err, encoder.Encode(exportLine{Count: &count}))
	}
	return count, errors.Join(err, buffered.Flush())
}

// fingerprint is the same for an event and its copy in an export, however that has been reformatted.
func fingerprint(entry Entry) [16]byte {
	piece := cmp.Or(entry.Event.Output, &schemas.Output{}) // Its text may have been opened.
	sum := sha256.Sum256(fmt.Append(nil, entry.Subject, entry.Event.Time.UnixNano(), piece.Stream, piece.Offset))
	return [16]byte(sum[:])
}

// Import adds the events of an export that the history lacks, so it is safe to repeat. It adds nothing to a job that was erased.
// If it fails, an embedded history is as it was. A shared one, which takes the broker's key, keeps what was added.
func (l *Log) Import(ctx context.Context, from io.Reader) (added int, err error) {
	i := importer{present: map[[16]byte]bool{}, erased: map[JobName]bool{}, objects: map[string][]byte{}}
	if err := l.entries(ctx, Filter{}, func(entry Entry) error { i.note(entry); return nil }, nil); err != nil {
		return 0, err
	}
	return l.source.add(ctx, func(object addObject, event addEvent) error {
		i.addObject, i.addEvent = object, event
		return readExport(from, func(line exportLine) error { return cmp.Or(ctx.Err(), i.take(line)) })
	})
}

type importer struct {
	addObject addObject
	addEvent  addEvent
	present   map[[16]byte]bool
	erased    map[JobName]bool
	// objects wait for an event that refers to them, and was not erased.
	objects map[string][]byte
}

func (i *importer) note(entry Entry) {
	i.present[fingerprint(entry)] = true
	if entry.Event.Erased != nil {
		i.erased[nameOf(entry.Event)] = true
	}
}

func (i *importer) take(line exportLine) error {
	if line.Object != "" {
		i.objects[line.Object] = line.Data
		return nil
	}
	entry, err := parseEntry(line.Subject, line.Event, line.Expires)
	switch {
	case err != nil:
		return err
	case entry.Event == nil || !wire.IsEventSubject(line.Subject):
		return errors.New("it is not an event")
	case i.erased[nameOf(entry.Event)] && entry.Event.Erased == nil, !line.Expires.IsZero() && line.Expires.Before(time.Now()):
		return nil
	}
	if name := objectOf(entry.Event); i.objects[name] != nil {
		if err := i.addObject(name, i.objects[name]); err != nil {
			return err
		}
		delete(i.objects, name)
	}
	if i.present[fingerprint(entry)] {
		return nil
	}
	i.note(entry)
	return i.addEvent(entry)
}

func readExport(from io.Reader, each func(exportLine) error) error {
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxExportLine)
	begun, whole, events := false, false, 0
	for number := 1; lines.Scan(); number++ {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		var line exportLine
		err := json.Unmarshal(lines.Bytes(), &line)
		switch {
		case line.Version > exportVersion:
			err = fmt.Errorf("the export is of version %d, and this release knows %d; upgrade tfsystem", line.Version, exportVersion)
		case line.Version > 0 && (!begun || whole):
			begun, whole, events = true, false, 0
		case !begun:
			err = errors.New("this is not a file from tfsystem history export")
		case err != nil:
		case line.Count != nil:
			whole = true
			if *line.Count != events {
				err = fmt.Errorf("the export should have %d events, and has %d", *line.Count, events)
			}
		default:
			whole = false
			err = each(line)
			if line.Object == "" {
				events++
			}
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if lines.Err() == nil && !whole {
		return errors.New("the export is cut short: its last line, with the number of events, is missing")
	}
	return lines.Err()
}
