package archive

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var epoch = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// sample describes an event. Its job is also its subject.
type sample struct {
	job, host, key, object string
	second, padding        int
	expires                time.Time
}

func content(name string) ([]byte, error) { return []byte("content of " + name), nil }

func write(t testing.TB, a Archive, stream uint64, samples ...sample) {
	t.Helper()
	position := Position{Stream: stream}
	must(t, a.Write(func(w *Writer) error {
		for _, s := range samples {
			data := fmt.Appendf(nil, `{"version":1,"time":%q,"job":%q,"host":%q,"key":%q,"run":{"id":"run%d"},"claim":{"sealed_spec":{"object":%q}}}%s`,
				epoch.Add(time.Duration(s.second)*time.Second).Format(time.RFC3339), s.job, s.host, s.key, stream, s.object, strings.Repeat(" ", s.padding))
			record, _ := position.Advance(position.Sequence+1, s.job, data, s.expires)
			if err := w.Add(record, content); err != nil {
				return err
			}
		}
		return nil
	}))
}

func read(t testing.TB, a Archive, query Query) (jobs []string, err error) {
	snapshot, err := a.Open(map[string]bool{})
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	err = Merge(t.Context(), snapshot.Sources(query), Seen{}, func(record Record) error {
		jobs = append(jobs, record.Subject)
		return nil
	})
	return jobs, err
}

func expectJobs(t *testing.T, a Archive, query Query, want string) {
	t.Helper()
	if jobs, err := read(t, a, query); err != nil || strings.Join(jobs, " ") != want {
		t.Errorf("%+v gives %v (%v), want %s", query, jobs, err, want)
	}
}

func segments(t testing.TB, a Archive) []string {
	paths, err := a.list(segmentSuffix)
	must(t, err)
	return paths
}

func newArchive(t testing.TB) Archive { return Archive(filepath.Join(t.TempDir(), "archive")) }

func TestOrderAndIndex(t *testing.T) {
	t.Parallel()
	a, long := newArchive(t), strings.Repeat("/long", 10_000)
	expectJobs(t, a, Query{}, "")
	// The clock is set back before e. The first stream is archived twice, as after a crash.
	first := []sample{{job: "a", host: "web", key: "/a", second: 1}, {job: "d", host: "db", key: long, second: 4}, {job: "e", host: "web", key: "/b"}}
	write(t, a, 1, first[:2]...)
	write(t, a, 1, first...)
	write(t, a, 2, sample{job: "b", host: "web", key: "/b", second: 2}, sample{job: "c", host: "db", key: "/a", second: 3})
	for query, want := range map[Query]string{
		{}: "a b c d e", {Host: "web"}: "a b e", {Key: "/a"}: "a c", {Key: long}: "d", {Run: "run2"}: "b c", {Job: "d", Run: "run1"}: "d",
		{Host: "mail"}: "", {Host: "/a"}: "", {Since: epoch.Add(3 * time.Second)}: "c d e", {Host: "web", Since: epoch.Add(2 * time.Second)}: "b e",
	} {
		expectJobs(t, a, query, want)
	}
}

func TestAPathFindsThePartsOfItsFile(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	write(t, a, 1, sample{job: "a", key: "/f:z"}, sample{job: "b", key: "/f"}, sample{job: "c", key: "/f:a"}, sample{job: "d", key: "/f.d"}, sample{job: "e", key: "/g:a"})
	for key, want := range map[string]string{"/f": "a b c", "/f:a": "c", "/g": "e", "/h": ""} {
		expectJobs(t, a, Query{Key: key}, want)
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	t.Parallel()
	a, failure := newArchive(t), errors.New("no more")
	err := a.Write(func(w *Writer) error {
		record, _ := new(Position).Advance(1, "a", bytes.Repeat([]byte("x"), maxTransaction+1), time.Time{})
		return errors.Join(w.Add(record, nil), w.Add(record, nil), failure)
	})
	if left, _ := a.list(""); !errors.Is(err, failure) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestPruneLeavesNoBytes(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	write(t, a, 1, sample{job: "kept", object: "shared"}, sample{job: "SECRET-1", key: "/SECRET", object: "SECRET"}, sample{job: "SECRET-2", object: "shared"})
	write(t, a, 2, sample{job: "SECRET-3"})
	must(t, os.WriteFile(filepath.Join(string(a), "killed"+draftSuffix), []byte("SECRET"), 0o600))
	// A draft that is still being written is spared.
	must(t, a.Write(func(w *Writer) error {
		deleted, err := a.Prune(t.Context(), func(record Record) (bool, error) { return record.Subject != "kept", nil })
		if deleted != 3 {
			t.Errorf("%d were deleted", deleted)
		}
		record, _ := (&Position{Time: time.Now().UnixMicro(), Stream: 3}).Advance(1, "later", nil, time.Time{})
		return errors.Join(err, w.Add(record, nil))
	}))
	expectJobs(t, a, Query{}, "kept later")
	paths, _ := a.list("")
	for _, path := range paths {
		held, _ := os.ReadFile(path)
		if info, _ := os.Stat(path); bytes.Contains(held, []byte("SECRET")) || info.Mode().Perm() != 0o600 {
			t.Errorf("%s holds what was pruned, or is not private", path)
		}
	}
	snapshot, err := a.Open(map[string]bool{})
	must(t, err)
	defer snapshot.Close()
	if data, err := snapshot.Object("shared"); string(data) != "content of shared" {
		t.Errorf("the content is %q (%v)", data, err)
	}
}

func TestLargeSegmentsLoseWhatHasExpired(t *testing.T) {
	t.Parallel()
	a, hour, week := newArchive(t), epoch.Add(time.Hour), epoch.Add(7*24*time.Hour)
	write(t, a, 1, sample{job: "change", padding: smallSize}, sample{job: "drift", expires: week}, sample{job: "read", expires: hour})
	write(t, a, 2, sample{job: "small", expires: hour})
	for _, step := range []struct {
		now  time.Time
		want string
	}{{epoch, "change drift read small"}, {hour.Add(time.Second), "change drift small"}, {week.Add(time.Second), "change small"}} {
		must(t, a.Compact(t.Context(), step.now))
		expectJobs(t, a, Query{}, step.want)
	}
}

func TestReadersMissNothingWhileSegmentsAreMerged(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	const rounds = 2 * maxSmall
	var running sync.WaitGroup
	for writer := range 2 {
		running.Go(func() {
			for round := range rounds {
				write(t, a, uint64(writer*rounds+round), sample{job: fmt.Sprint(writer), host: fmt.Sprint(writer)})
				if jobs, err := read(t, a, Query{Host: fmt.Sprint(writer)}); errors.Join(err, a.Compact(t.Context(), epoch)) != nil || len(jobs) != round+1 {
					t.Errorf("round %d has %d events (%v)", round, len(jobs), err)
				}
			}
		})
	}
	running.Wait()
	if count := len(segments(t, a)); count >= maxSmall {
		t.Errorf("%d segments are left", count)
	}
}

func TestDamageIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		harm func([]byte) []byte
		want string
	}{
		"a flipped bit": {func(b []byte) []byte { return bytes.Replace(b, []byte(`"job":"b"`), []byte(`"job":"c"`), 1) }, "a c sound"},
		"cut short":     {func(b []byte) []byte { return b[:len(b)/2] }, "sound"},
		"empty":         {func([]byte) []byte { return nil }, "sound"},
		"zeros":         {func(b []byte) []byte { return make([]byte, len(b)) }, "sound"},
	} {
		a := newArchive(t)
		write(t, a, 1, sample{job: "a"}, sample{job: "b"}, sample{job: "c"})
		path := segments(t, a)[0]
		held, err := os.ReadFile(path)
		held = test.harm(held)
		must(t, errors.Join(err, os.WriteFile(path, held, 0o600)))
		for range maxSmall {
			write(t, a, 2, sample{job: "sound"})
		}
		must(t, a.Compact(t.Context(), epoch))
		jobs, readErr := read(t, a, Query{})
		_, pruneErr := a.Prune(t.Context(), func(Record) (bool, error) { return true, nil })
		for _, err := range []error{readErr, pruneErr} {
			if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path+" is damaged") {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if now, _ := os.ReadFile(path); !bytes.Equal(now, held) || strings.Join(jobs, " ") != test.want || len(segments(t, a)) > 2 {
			t.Errorf("%s: %v were read, from %v, or the file was changed", name, jobs, segments(t, a))
		}
	}
}

// FuzzDamage overwrites one byte of a segment. A read of all must then be whole, or say that it is not.
func FuzzDamage(f *testing.F) {
	original := newArchive(f)
	var samples []sample
	var want []string
	for i := range 60 {
		samples, want = append(samples, sample{job: fmt.Sprint(i), host: "web", second: i}), append(want, fmt.Sprint(i))
	}
	write(f, original, 1, samples...)
	sound, err := os.ReadFile(segments(f, original)[0])
	must(f, err)
	random := rand.New(rand.NewPCG(1, 1))
	for page := 0; page < len(sound); page += os.Getpagesize() {
		for offset := range 40 { // Its header and first elements.
			f.Add(uint(page+offset), byte(random.Uint32()))
		}
	}
	f.Fuzz(func(t *testing.T, offset uint, value byte) {
		a, harmed := Archive(t.TempDir()), slices.Clone(sound)
		harmed[offset%uint(len(sound))] = value
		must(t, os.WriteFile(filepath.Join(string(a), "a-0"+segmentSuffix), harmed, 0o600))
		if jobs, err := read(t, a, Query{}); !errors.Is(err, ErrDamaged) && !slices.Equal(jobs, want) {
			t.Errorf("got %v, %v", jobs, err)
		}
	})
}
