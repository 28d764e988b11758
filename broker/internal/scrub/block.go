package scrub

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/highwayhash"
	natsd "github.com/nats-io/nats-server/v2/server"

	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/wire"
)

// This file has all that is known here of nats-server's files. A stream or a Raft log is a folder with blocks, msgs/N.blk.
// A block is a row of records, in little endian:
//
//	length (4), sequence (8), time (8), length of the subject (2), subject, [length of the headers (4), headers], payload, checksum (8)
const (
	headSize, checksumSize = 22, 8
	// hasHeaders is a bit of the length.
	hasHeaders = 1 << 31
	// noMessage are the bits of the sequence that mark a tombstone, and what the server has overwritten itself.
	noMessage = 3 << 62

	streamsDir = natsd.JetStreamStoreDir + "/" + natsd.DEFAULT_GLOBAL_ACCOUNT + "/streams"
	raftDir    = natsd.JetStreamStoreDir + "/" + natsd.DEFAULT_SYSTEM_ACCOUNT + "/_js_"
	// indexFile lists a stream's subjects, as they were up to three minutes ago. The server does without it.
	indexFile = "msgs/index.db"
)

// draftPatterns match the copies of a block that a server leaves if it is killed while it rewrites one. It never reads them.
var draftPatterns = []string{"*/msgs/*.blk.tmp", "*/msgs/*.new"}

var errFormat = errors.New("it is damaged or compressed, so what is deleted in it cannot be found")

// A record is one message in a block. Its slices are parts of whole.
type record struct {
	offset                           int
	sequence                         uint64
	whole, subject, headers, payload []byte
}

// parseBlock returns the messages of a block, as far as it can be read.
func parseBlock(block []byte) (records []record, _ error) {
	for offset := 0; offset < len(block); {
		r, sound := parseRecord(block[offset:])
		if !sound {
			return records, errFormat
		}
		r.offset, offset = offset, offset+len(r.whole)
		if r.sequence != 0 && r.sequence&noMessage == 0 {
			records = append(records, r)
		}
	}
	return records, nil
}

func parseRecord(rest []byte) (r record, sound bool) {
	if len(rest) < headSize {
		return r, false
	}
	flagged, subjectSize := binary.LittleEndian.Uint32(rest), int(binary.LittleEndian.Uint16(rest[20:]))
	size := int(flagged &^ hasHeaders)
	if size > len(rest) || size < headSize+subjectSize+checksumSize {
		return r, false
	}
	body := rest[headSize+subjectSize : size-checksumSize]
	r = record{sequence: binary.LittleEndian.Uint64(rest[4:]), whole: rest[:size], subject: rest[headSize:][:subjectSize], payload: body}
	if flagged&hasHeaders == 0 {
		return r, true
	}
	if len(body) < 4 || int64(binary.LittleEndian.Uint32(body)) > int64(len(body)-4) {
		return r, false
	}
	end := 4 + binary.LittleEndian.Uint32(body)
	r.headers, r.payload = body[4:end], body[end:]
	return r, true
}

func (r record) storedChecksum() []byte { return r.whole[len(r.whole)-checksumSize:] }

func (r record) checksum(keyed hash.Hash) []byte {
	keyed.Reset()
	keyed.Write(r.whole[4:20])
	keyed.Write(r.subject)
	keyed.Write(r.headers)
	keyed.Write(r.payload)
	return keyed.Sum(nil)
}

// A block is the path of a block file within a broker's folder, with slashes.
type block string

func (b block) stream() string { return path.Base(path.Dir(path.Dir(string(b)))) }

func (b block) hash() hash.Hash {
	key := sha256.Sum256([]byte(b.stream() + "-" + strings.TrimSuffix(path.Base(string(b)), ".blk")))
	keyed, _ := highwayhash.New64(key[:]) // Only a key of another size fails.
	return keyed
}

// hasSecretSubjects reports whether a stream's subjects tell of content, as the keyed digests that name objects do.
func hasSecretSubjects(stream string) bool { return stream == wire.BucketStream(wire.ContentBucket) }

// noHeaders is padded to the size of those that it replaces.
const noHeaders, endOfHeaders = "NATS/1.0\r\nBlank:", "\r\n\r\n"

// blank changes a record in memory, but for its checksum. A job's headers have signatures, by which a guess at
// its text could be tested. An event's say when it expires, which the server reads again if it has to rebuild its index.
func (b block) blank(r record) {
	clear(r.payload)
	if hasSecretSubjects(b.stream()) {
		copy(r.subject, strings.Repeat("x", len(r.subject)))
	}
	if padding := len(r.headers) - len(noHeaders+endOfHeaders); b.stream() == wire.JobsStream && padding >= 0 {
		copy(r.headers, noHeaders+strings.Repeat(" ", padding)+endOfHeaders)
	}
}

// A folder is a broker's.
type folder string

func (f folder) file(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// blocks lists those of a stream or a Raft log, with any that a purge has moved aside.
func (f folder) blocks(dir string) ([]string, error) {
	if _, err := os.ReadDir(f.file(dir)); err != nil { // Glob would say nothing.
		return nil, err
	}
	return fs.Glob(os.DirFS(string(f)), dir+"/*/*.blk")
}

// readTries allows for a read that meets a message as the server appends it.
const readTries = 5

// read returns nothing for a block that the server has removed.
func (f folder) read(b block) (records []record, err error) {
	for range readTries {
		var content []byte
		if content, err = os.ReadFile(f.file(string(b))); err != nil {
			return nil, ignoreMissing(err)
		}
		if records, err = parseBlock(content); err == nil {
			return records, nil
		}
	}
	return nil, fmt.Errorf("%s: %w", f.file(string(b)), err)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// journalFile holds the blanking that is under way. A server that starts cuts a block off at a half-written record, so that is finished first.
const journalFile = "scrubbing"

// blanking names records of a block, in order.
type blanking struct {
	Block     block    `json:"block"`
	Sequences []uint64 `json:"sequences"`
}

// scrubBlock blanks the deleted messages of a block.
func (f folder) scrubBlock(b block, isDeleted func(sequence uint64) bool) error {
	records, err := f.read(b)
	if err != nil {
		return err
	}
	due, keyed := blanking{Block: b}, b.hash()
	for _, r := range records {
		if !isDeleted(r.sequence) {
			continue
		}
		// This proves that the format is as it is assumed, before anything is written.
		if !bytes.Equal(r.checksum(keyed), r.storedChecksum()) {
			return fmt.Errorf("%s: %w", f.file(string(b)), errFormat)
		}
		b.blank(r)
		if !bytes.Equal(r.checksum(keyed), r.storedChecksum()) { // Otherwise it was blank already.
			due.Sequences = append(due.Sequences, r.sequence)
		}
	}
	if due.Sequences == nil {
		return nil
	}
	slices.Sort(due.Sequences)
	journal, err := json.Marshal(due)
	if err == nil {
		err = durable.Write(f.file(journalFile), journal)
	}
	if err != nil {
		return err
	}
	return f.finishBlanking()
}

// finishBlanking does what the journal says, if there is one. It is safe to repeat.
func (f folder) finishBlanking() error {
	journal, err := os.ReadFile(f.file(journalFile))
	if err != nil {
		return ignoreMissing(err)
	}
	var due blanking
	if err := json.Unmarshal(journal, &due); err != nil {
		return fmt.Errorf("%s: %w", f.file(journalFile), err)
	}
	if err := f.overwrite(due); err != nil {
		return err
	}
	return os.Remove(f.file(journalFile))
}

// overwrite writes in place, and leaves each record its size and sequence. So the server finds all where it was, and
// if it replaces or removes the file meanwhile, these writes go to one that is no longer there.
func (f folder) overwrite(due blanking) error {
	file, err := os.OpenFile(f.file(string(due.Block)), os.O_RDWR, 0)
	if err != nil {
		return ignoreMissing(err)
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	records, _ := parseBlock(content) // It could be read up to these, and only what follows may be half written.
	keyed := due.Block.hash()
	for _, r := range records {
		if _, isDue := slices.BinarySearch(due.Sequences, r.sequence); !isDue {
			continue
		}
		due.Block.blank(r)
		copy(r.storedChecksum(), r.checksum(keyed))
		if _, err := file.WriteAt(r.whole, int64(r.offset)); err != nil {
			return err
		}
	}
	return file.Sync()
}

// Recover must precede the start of a server on a broker's folder. It clears up after a process that was killed.
func Recover(dir string) error {
	f := folder(dir)
	err := f.finishBlanking()
	for _, parent := range []string{streamsDir, raftDir} {
		for _, pattern := range draftPatterns {
			drafts, _ := fs.Glob(os.DirFS(dir), parent+"/"+pattern) // Only a malformed pattern fails.
			for _, draft := range drafts {
				err = errors.Join(err, os.Remove(f.file(draft)))
			}
		}
	}
	return err
}
