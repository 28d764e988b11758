package broker

import (
	"bytes"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
)

func FuzzJob(f *testing.F) {
	f.Add([]byte(`{"version":1,"id":"a.*","run":{"id":">"},"target":{"host":"u@[::1]:2","pool":"a b"},"kind":"file","action":"observe","timeout":"1s"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Even a job that is refused must have a subject for its outcome.
		job, _ := parseJob(jobsPrefix+"default.0.web", 1, data)
		outcome := eventSubject(&job, schemas.Finished)
		if job.ID == "" || job.Target.Host == "" || !isEventSubject(outcome) || strings.Contains(outcome+".", "..") || len(outcome) > 5*maxToken {
			t.Fatalf("%s has the subject %q", data, outcome)
		}
		if subject := jobSubject(job.Target); partitionOf(subject) != int(partition(job.Target)) || strings.Count(subject, ".") != 4 {
			t.Fatalf("%s has the subject %q", data, subject)
		}
	})
}

func FuzzExport(f *testing.F) {
	f.Add([]byte(`{"tfsystem_history":1}` + "\r\n\n" + `{"object":"a","data":"YQ=="}` + "\n" + `{"subject":"a","event":{"version":1}}` + "\n" + `{"events":1}`))
	f.Fuzz(func(t *testing.T, export []byte) {
		read := func(export []byte) error {
			return readExport(bytes.NewReader(export), func(line exportLine) error {
				_, err := parseEntry(line.Subject, line.Event, line.Expires)
				return err
			})
		}
		if read(export) != nil || export[0] != '{' {
			return
		}
		// Exports can be joined, and one that has lost its end is refused.
		twice := bytes.Join([][]byte{export, export}, []byte("\n"))
		if err := read(twice); err != nil || read(twice[:bytes.LastIndexByte(twice, '}')]) == nil {
			t.Fatalf("%q twice: %v", export, err)
		}
	})
}
