// Package blockfile reads a stream straight from the files of a NATS server.
//
// A server would be slow to start on each of a hundred stores, cannot share
// one with its owner, and drops what is damaged without a word. This reads only
// streams from which nothing is ever deleted, so their sequences have no gaps.
package blockfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/minio/highwayhash"
)

// A record is its length (4 bytes), sequence (8), time (8), the subject's length (2), the subject,
// with headerFlag the header's length (4) and the header, the data, and a checksum (8).
const (
	prefixSize, checksumSize = 22, 8
	headerFlag               = 1 << 31
	// markerFlags in a sequence mark a record that is the server's own.
	markerFlags = 3 << 62
	maxRecord   = 2 << 20
	readSize    = 256 << 10

	// countFile is ours. It shows when whole records have been cut off the end.
	countFile = "count"
)

// ErrDamaged is in every error about what the files hold.
var ErrDamaged = errors.New("damaged")

// Record is one message. Its bytes are valid until the next is read.
type Record struct{ Subject, Header, Data []byte }

// Reader reads the stream in a folder, which is named after it.
type Reader struct {
	dir      string
	block    int
	checksum hash.Hash64
	// unread is the part of buffer that follows the last record; the block goes on at offset.
	buffer, unread []byte
	offset         int64
	count          uint64
}

// Open starts at the first message. A stream that does not exist yet is empty.
func Open(dir string) *Reader {
	r := &Reader{dir: dir}
	r.enter(1)
	return r
}

func (r *Reader) enter(block int) {
	r.block, r.offset, r.checksum = block, 0, newChecksum(filepath.Base(r.dir)+"-"+strconv.Itoa(block))
}

func newChecksum(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	checksum, _ := highwayhash.New64(key[:]) // It fails only for a key of another size.
	return checksum
}

func (r *Reader) path(block int) string {
	return filepath.Join(r.dir, "msgs", strconv.Itoa(block)+".blk")
}

// blocks lists their numbers in order. A server that was killed deletes an empty one when it starts, and goes on with the next.
func blocks(dir string) (numbers []int) {
	files, _ := os.ReadDir(filepath.Join(dir, "msgs")) // Opening a block tells what is wrong.
	for _, file := range files {
		if name, isBlock := strings.CutSuffix(file.Name(), ".blk"); isBlock {
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	slices.Sort(numbers)
	return numbers
}

// nextBlock is 0 if there is none.
func (r *Reader) nextBlock() int {
	for _, block := range blocks(r.dir) {
		if block > r.block {
			return block
		}
	}
	return 0
}

func (r *Reader) damaged(what string) error {
	return fmt.Errorf("%w: %s after message %d, in %s", ErrDamaged, what, r.count, r.path(r.block))
}

// Next returns io.EOF after the last whole record. It can be called again when the stream has grown.
func (r *Reader) Next() (Record, error) {
	for {
		if len(r.unread) >= prefixSize {
			size := int(binary.LittleEndian.Uint32(r.unread) &^ headerFlag)
			if size < prefixSize+checksumSize || size > maxRecord {
				return Record{}, r.endAtGarbage()
			}
			if size <= len(r.unread) {
				if record, isMessage, err := r.take(size); isMessage || err != nil {
					return record, err
				}
				continue
			}
		}
		if err := r.fill(); err != nil {
			return Record{}, err
		}
	}
}

// endAtGarbage accepts zeros at the end of the last block, which is what a power cut leaves.
func (r *Reader) endAtGarbage() error {
	if r.nextBlock() == 0 && len(bytes.Trim(r.unread, "\x00")) == 0 {
		return io.EOF
	}
	return r.damaged("no record")
}

func (r *Reader) take(size int) (record Record, isMessage bool, err error) {
	raw := r.unread[:size]
	sequence, subjectSize := binary.LittleEndian.Uint64(raw[4:]), int(binary.LittleEndian.Uint16(raw[20:]))
	body, headerSize := raw[prefixSize:size-checksumSize], 0
	if subjectSize > len(body) {
		return record, false, r.damaged("a bad length")
	}
	record.Subject, body = body[:subjectSize], body[subjectSize:]
	if binary.LittleEndian.Uint32(raw)&headerFlag != 0 {
		if len(body) < 4 || int(binary.LittleEndian.Uint32(body)) > len(body)-4 {
			return record, false, r.damaged("a bad length")
		}
		headerSize, body = int(binary.LittleEndian.Uint32(body)), body[4:]
	}
	record.Header, record.Data = body[:headerSize], body[headerSize:]

	r.checksum.Reset()
	for _, part := range [][]byte{raw[4:20], record.Subject, body} {
		_, _ = r.checksum.Write(part)
	}
	switch isMessage = sequence&markerFlags == 0 && sequence != 0; {
	case r.checksum.Sum64() != binary.LittleEndian.Uint64(raw[size-checksumSize:]):
		return record, false, r.damaged("a bad checksum")
	case isMessage && sequence != r.count+1:
		return record, false, r.damaged("a gap")
	case isMessage:
		r.count++
	}
	r.unread = r.unread[size:]
	return record, isMessage, nil
}

// fill reads on, in this block or the next.
func (r *Reader) fill() error {
	// The server finishes a block before it begins the next, so look for that first.
	next := r.nextBlock()
	file, err := os.Open(r.path(r.block))
	if errors.Is(err, fs.ErrNotExist) {
		if next == 0 {
			return io.EOF
		}
		r.enter(next) // If it held messages, there is a gap.
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	r.buffer = slices.Grow(append(r.buffer[:0], r.unread...), readSize)
	read, err := file.ReadAt(r.buffer[len(r.buffer):cap(r.buffer)], r.offset)
	r.unread, r.offset = r.buffer[:len(r.buffer)+read], r.offset+int64(read)
	switch {
	case read > 0:
		return nil
	case next == 0 || !errors.Is(err, io.EOF):
		r.buffer, r.unread = nil, bytes.Clone(r.unread) // Many readers may be waiting at their ends.
		return err
	case len(r.unread) > 0:
		return r.damaged("half a record")
	}
	r.enter(next)
	return nil
}

// Noted returns the number of messages that the stream was last known to have.
func Noted(dir string) uint64 {
	text, _ := os.ReadFile(filepath.Join(dir, countFile))
	count, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return count
}

// Note records the number of messages, once the server has stopped.
func Note(dir string, count uint64) error {
	return os.WriteFile(filepath.Join(dir, countFile), fmt.Appendln(nil, count), 0o600)
}

// Reached fails if a reader at its end has not seen as many messages as were noted before it began.
func (r *Reader) Reached(noted uint64) error {
	if r.count < noted {
		return r.damaged(fmt.Sprintf("%d missing", noted-r.count))
	}
	return nil
}

// Verify checks all that a server would silently drop. It passes half a record at the very end, which was never acknowledged.
func Verify(dir string) error {
	r := Open(dir)
	_, err := r.Next()
	for err == nil {
		_, err = r.Next()
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if err := r.Reached(Noted(dir)); err != nil || r.count == 0 {
		return err
	}
	config, _ := os.ReadFile(filepath.Join(dir, "meta.inf"))
	noted, _ := os.ReadFile(filepath.Join(dir, "meta.sum"))
	checksum := newChecksum(filepath.Base(dir))
	if _, _ = checksum.Write(config); hex.EncodeToString(checksum.Sum(nil)) != string(noted) {
		return fmt.Errorf("%w: meta.inf does not match meta.sum, in %s", ErrDamaged, dir)
	}
	return nil
}

// Written returns when the stream last grew, or the zero time.
func Written(dir string) (last time.Time) {
	r := Reader{dir: dir}
	for _, block := range blocks(dir) {
		if info, err := os.Stat(r.path(block)); err == nil {
			last = info.ModTime()
		}
	}
	return last
}
