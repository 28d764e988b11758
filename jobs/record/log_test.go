package record

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

func fed(text []byte) *log {
	l := newLog()
	l.feed(text)
	return l
}

// counting is the line of a writer that has read l, and adds one to a counter.
func counting(l *log, thing string) line {
	d, next := l.draft(), l.nextLine()
	e := d.edit(thing)
	count, _ := strconv.Atoi(e.Name)
	e.Name = strconv.Itoa(count + 1)
	next.contents = d.change
	return next
}

// sample has lines that build on each other.
func sample(lines int) (text []byte) {
	for n := range lines {
		text = append(text, counting(fed(text), fmt.Sprint("/thing", n%3)).encode()...)
	}
	return text
}

// Hosts hold records of this form, so every later release must read all of it.
func TestStoredRecord(t *testing.T) {
	stored, err := os.ReadFile("testdata/version1")
	if err != nil {
		t.Fatal(err)
	}
	l := fed(stored)
	if again := (line{ID: l.id, contents: l.contents}).encode(); l.fault != nil || !bytes.Equal(again, stored) {
		t.Errorf("it is read as %s, %v", again, l.fault)
	}
}

// Writers read, and append later. Each must learn truly whether its line counts, and no count may be lost.
func TestWritersLoseNoChange(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var file []byte
		readers, prepared, want := make([]*log, 4), make([]*line, 4), map[string]int{}
		refused := 0
		for range 120 {
			writer := random.IntN(len(readers))
			if prepared[writer] == nil {
				readers[writer] = fed(file)
				prepared[writer] = new(counting(readers[writer], fmt.Sprint("/thing", random.IntN(3))))
				continue
			}
			next, reader := prepared[writer], readers[writer]
			prepared[writer] = nil
			encoded := next.encode()
			if random.IntN(10) == 0 {
				file = append(file, encoded[:random.IntN(len(encoded)-1)]...) // It dies while it writes.
				continue
			}
			file = append(file, encoded...)
			if reader.feed(file[len(reader.text):]); !reader.counted[next.ID] {
				refused++
				continue
			}
			for thing := range next.Entries {
				want[thing]++
			}
		}
		whole := fed(file)
		if whole.fault != nil || refused == 0 || len(whole.Entries) != len(want) {
			t.Fatalf("seed %d: %v, with %d lines refused and %d things", seed, whole.fault, refused, len(whole.Entries))
		}
		for thing, count := range want {
			if got := whole.Entries[thing].Name; got != strconv.Itoa(count) {
				t.Errorf("seed %d: %s was counted %d times, and has %s", seed, thing, count, got)
			}
		}
	}
}

func TestAFileAndItsPartsConflict(t *testing.T) {
	for other, counts := range map[string]bool{"/file": false, "/file//line:b": false, "/file2": true} {
		first, second := counting(newLog(), "/file//line:a"), counting(newLog(), other)
		if got := fed(slices.Concat(first.encode(), second.encode())).counted[second.ID]; got != counts {
			t.Errorf("a line about %s counts: %v", other, got)
		}
	}
}

func TestASealCountsOnlyAtTheEnd(t *testing.T) {
	text := sample(2)
	seal, change := fed(text).nextLine(), counting(fed(text), "/new")
	seal.Seal = true
	if l := fed(slices.Concat(text, change.encode(), seal.encode())); l.sealed || !l.counted[change.ID] {
		t.Error("a seal has counted after a change that its writer had not seen")
	}
	if l := fed(slices.Concat(text, seal.encode(), change.encode())); !l.sealed || l.counted[change.ID] {
		t.Error("a change has counted after the seal")
	}
	if l := fed(slices.Concat(sample(2), change.encode())); l.counted[change.ID] || l.fault != nil {
		t.Errorf("a change to the log that was replaced has counted, or done damage: %v", l.fault)
	}
}

// A record that says less than it did must say so, or else an undo could take what another resource declares.
func TestEveryChangedByteIsNoticed(t *testing.T) {
	text := sample(4)
	want := fed(text).contents
	for at := range text {
		for _, flip := range []byte{1, 0x20, 0x80} {
			damaged := slices.Clone(text)
			damaged[at] ^= flip
			if l := fed(damaged); l.fault == nil && !l.torn && !reflect.DeepEqual(l.contents, want) {
				t.Fatalf("byte %d with %#x flipped goes unnoticed in %q", at, flip, damaged)
			}
		}
	}
}

func TestLostLinesAreNoticed(t *testing.T) {
	text := sample(4)
	lines := bytes.SplitAfter(text, []byte("}\n"))
	if l := fed(slices.Concat(lines[0], lines[2], lines[3])); !errors.Is(l.fault, errDamaged) {
		t.Errorf("without its second line: %v", l.fault)
	}
	if l := fed(slices.Concat(lines[1:]...)); l.fault == nil && l.size() > 0 {
		t.Errorf("without its first line it has %d things", l.size())
	}
	for length := len(text) - len(lines[3]) + 2; length < len(text); length++ {
		if l := fed(text[:length]); l.fault != nil || !l.torn || len(l.counted) != 3 {
			t.Fatalf("cut to %d bytes: %v, torn: %v, %d lines", length, l.fault, l.torn, len(l.counted))
		}
	}
}

func TestANewerLineOutweighsDamage(t *testing.T) {
	const newer = "2 2 00000000 {}\n"
	for _, text := range []string{newer, "rubbish\n" + newer, newer + "rubbish\n"} {
		if got := fed(append(sample(1), text...)).fault; !errors.Is(got, errNewer) {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func FuzzLog(f *testing.F) {
	f.Add(sample(4), uint16(70))
	f.Add([]byte("1 2 a3a6bf43 {}\n1 99"), uint16(3))
	f.Fuzz(func(t *testing.T, text []byte, cut uint16) {
		whole := fed(text)
		if !bytes.HasPrefix(text, whole.text) {
			t.Fatalf("it has kept %q", whole.text)
		}
		// A reader may come while a line is being written.
		pieces := fed(text[:min(int(cut), len(text))])
		if pieces.fault != nil {
			return
		}
		pieces.feed(text[len(pieces.text):])
		if !errors.Is(pieces.fault, whole.fault) || !reflect.DeepEqual(pieces.contents, whole.contents) {
			t.Fatalf("in two pieces: %+v, %v; in one: %+v, %v", pieces.contents, pieces.fault, whole.contents, whole.fault)
		}
	})
}
