package tree

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"

	"terraform.local/tfsystem/schemas"
)

const digestLength = 2 * sha256.Size

// Contents offers the content of each file of a tree in turn, by its digest, until an offer fails.
type Contents func(offer func(digest string, open Opener) error) error

// An Opener is good only during its offer.
type Opener func() (io.ReadCloser, error)

// The errors of Deliver.
var (
	ErrChanged = errors.New("the source has changed since the plan; plan again")
	ErrLacking = errors.New("the contents lack a file")
)

// Deliver passes take the content of the files among entries, once for each digest.
// take must read it all, and may put it to use only if Deliver succeeds.
func (c Contents) Deliver(entries []Entry, take func(file Entry, content io.Reader) error) error {
	owed := map[string]Entry{}
	for _, entry := range entries {
		if entry.Type == schemas.Regular {
			owed[entry.SHA256] = entry
		}
	}
	if len(owed) == 0 {
		return nil
	}
	err := c(func(digest string, open Opener) error {
		file, wanted := owed[digest]
		if !wanted {
			return nil
		}
		delete(owed, digest)
		content, err := open()
		if err != nil {
			return err
		}
		defer content.Close()
		hash := sha256.New()
		if err := take(file, io.TeeReader(io.LimitReader(content, file.Size), hash)); err != nil {
			return err
		}
		if hex.EncodeToString(hash.Sum(nil)) != digest {
			return ErrChanged
		}
		return nil
	})
	if err == nil && len(owed) > 0 {
		return ErrLacking
	}
	return err
}

// WritePack writes the content of the files among entries: for each its digest in hex, its size in eight bytes, and itself.
func WritePack(pack io.Writer, contents Contents, entries []Entry) error {
	buffered := bufio.NewWriterSize(pack, 64<<10)
	err := contents.Deliver(entries, func(file Entry, content io.Reader) error {
		_, _ = buffered.Write(binary.BigEndian.AppendUint64([]byte(file.SHA256), uint64(file.Size))) // An error sticks.
		_, err := buffered.ReadFrom(content)
		return err
	})
	if err != nil {
		return err
	}
	return buffered.Flush()
}

// ReadPack offers what WritePack wrote.
func ReadPack(open Opener) Contents {
	return func(offer func(string, Opener) error) error {
		pack, err := open()
		if err != nil {
			return err
		}
		defer pack.Close()
		for {
			var header [digestLength + 8]byte
			if _, err := io.ReadFull(pack, header[:]); err == io.EOF {
				return nil
			} else if err != nil {
				return err
			}
			content := io.LimitReader(pack, int64(binary.BigEndian.Uint64(header[digestLength:])))
			if err := offer(string(header[:digestLength]), Opened(content)); err != nil {
				return err
			}
			if _, err := io.Copy(io.Discard, content); err != nil {
				return err
			}
		}
	}
}

// Opened is the Opener of what needs no opening or closing.
func Opened(content io.Reader) Opener {
	return func() (io.ReadCloser, error) { return io.NopCloser(content), nil }
}

// Stream makes a reader of what write writes. Closing it stops that, and waits for it.
func Stream(write func(io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		writer.CloseWithError(write(writer))
	}()
	return stream{reader, done}
}

type stream struct {
	*io.PipeReader
	done <-chan struct{}
}

func (s stream) Close() error {
	err := s.PipeReader.Close()
	<-s.done
	return err
}
