package blockfile

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// block holds two messages, each with the subject "s" and the data "data". The tests of broker read a real server's.
func block() (content []byte) {
	for sequence := range uint64(2) {
		numbers := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, sequence+1), 0)
		checksum := newChecksum("STREAM-1")
		checksum.Write(slices.Concat(numbers, []byte("sdata")))
		content = binary.LittleEndian.AppendUint32(content, prefixSize+5+checksumSize)
		content = checksum.Sum(slices.Concat(content, numbers, []byte("\x01\x00sdata")))
	}
	return content
}

func FuzzDamagedBlock(f *testing.F) {
	dir := filepath.Join(f.TempDir(), "STREAM")
	if err := os.MkdirAll(filepath.Join(dir, "msgs"), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Add(block())
	f.Fuzz(func(t *testing.T, content []byte) {
		r := Open(dir)
		if err := os.WriteFile(r.path(1), content, 0o600); err != nil {
			t.Fatal(err)
		}
		record, err := r.Next()
		for ; err == nil; record, err = r.Next() {
			// The checksum does not cover where the subject ends.
			if string(slices.Concat(record.Subject, record.Data)) != "sdata" {
				t.Fatalf("damage passes for the message %+v", record)
			}
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, ErrDamaged) || slices.Equal(content, block()) && r.count != 2 {
			t.Fatalf("read %d messages: %v", r.count, err)
		}
	})
}
