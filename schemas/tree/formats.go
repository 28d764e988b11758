package tree

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"terraform.local/tfsystem/schemas"
)

const (
	tarBlock = 512
	// maxWindow is the most that zstd itself accepts unasked.
	maxWindow = 128 << 20
	// maxTrailer bounds what is read past the end of a tar file, to reach its compressor's checksum.
	maxTrailer = 64 << 20
)

var errFormat = errors.New("it is neither a zip file nor a tar file, plain or compressed with gzip, bzip2, xz or zstd")

func damaged(cause error) error { return fmt.Errorf("it is damaged or cut short (%w)", cause) }

// eachMember tells the format by the first bytes.
func eachMember(ctx context.Context, file *io.SectionReader, visit func(member) error) (err error) {
	var stream io.Reader
	buffered := bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size()), 64<<10)
	head, _ := buffered.Peek(tarBlock) // An error comes again with the next read.
	switch magic := string(head); {
	case len(magic) == tarBlock && strings.HasPrefix(magic[257:], "ustar"): // Its first name could pass for any of the others.
		stream = buffered
	case strings.HasPrefix(magic, "PK\x03\x04"), strings.HasPrefix(magic, "PK\x05\x06"):
		return eachOfZip(ctx, file, visit)
	case strings.HasPrefix(magic, "\x1f\x8b"):
		stream, err = gzip.NewReader(buffered)
	case strings.HasPrefix(magic, "BZh"):
		stream = bzip2.NewReader(buffered)
	case strings.HasPrefix(magic, "\xfd7zXZ\x00"):
		stream, err = xz.NewReader(buffered)
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"), strings.HasPrefix(magic, "\x50\x2a\x4d\x18"): // pzstd starts with a frame to skip.
		decoder, _ := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)) // The options are valid.
		defer decoder.Close()
		stream = decoder
	default:
		stream = buffered
	}
	if err != nil {
		return damaged(err)
	}
	return eachOfTar(&countingReader{ctx: ctx, source: stream}, visit)
}

// countingReader counts what is read, and stops with its context.
type countingReader struct {
	ctx    context.Context
	source io.Reader
	read   int64
	// broken says that the source itself has failed.
	broken bool
}

func (m *countingReader) Read(buffer []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.source.Read(buffer)
	m.read, m.broken = m.read+int64(n), err != nil && err != io.EOF
	return n, err
}

func eachOfTar(stream *countingReader, visit func(member) error) error {
	reader := tar.NewReader(stream)
	for {
		end := stream.read
		header, err := reader.Next()
		switch {
		case err != nil && end == 0 && !stream.broken && stream.read <= tarBlock:
			return errFormat
		case err == io.EOF && stream.read-end < tarBlock: // Package tar does not insist on the closing block.
			return damaged(io.ErrUnexpectedEOF)
		case err == io.EOF:
			// A tar that writes to a pipe may pad what it has compressed.
			if _, err := io.Copy(io.Discard, io.LimitReader(stream, maxTrailer)); err != nil && !errors.Is(err, gzip.ErrHeader) {
				return damaged(err)
			}
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return damaged(err)
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		if err := visit(memberOfTar(header, reader)); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, reader); err != nil {
			return damaged(err)
		}
	}
}

func memberOfTar(header *tar.Header, content io.Reader) member {
	m := member{Entry: Entry{Name: header.Name, Type: schemas.Special, Mode: schemas.Mode(header.Mode & 0o7777)}, open: Opened(content)}
	m.ModTime = modTime(header.ModTime.Unix())
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		m.Type, m.Size = schemas.Regular, header.Size
	case tar.TypeDir:
		m.Type = schemas.Directory
	case tar.TypeSymlink, tar.TypeLink:
		m.Type, m.Target, m.hard = schemas.Symlink, header.Linkname, header.Typeflag == tar.TypeLink
	default:
		m.Size = header.Size // It counts towards the limit even if it is stripped away.
	}
	return m
}

func eachOfZip(ctx context.Context, file *io.SectionReader, visit func(member) error) error {
	reader, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return damaged(err)
	}
	var unpacked uint64
	for _, packed := range reader.File {
		unpacked += min(packed.UncompressedSize64, schemas.MaxSource+1)
		if unpacked > schemas.MaxSource {
			return ErrTooLarge
		}
	}
	for _, packed := range reader.File {
		m, err := memberOfZip(ctx, packed)
		if err == nil {
			err = visit(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func memberOfZip(ctx context.Context, packed *zip.File) (member, error) {
	const encrypted, unix, macOS = 1, 3, 19

	m := member{Entry: Entry{Name: packed.Name, Type: schemas.Special, Mode: schemas.Mode(packed.ExternalAttrs >> 16 & 0o7777)}}
	m.ModTime = modTime(packed.Modified.Unix())
	m.open = func() (io.ReadCloser, error) {
		content, err := packed.Open()
		return struct {
			io.Reader
			io.Closer
		}{&countingReader{ctx: ctx, source: content}, content}, err
	}
	creator := packed.CreatorVersion >> 8
	fromUnix := creator == unix || creator == macOS
	if !fromUnix {
		m.Name = strings.ReplaceAll(m.Name, `\`, "/")
	}
	usual := PlainMode
	switch kind := packed.Mode().Type(); {
	case packed.Flags&encrypted != 0:
		return m, entryError(m.Name, errors.New("is encrypted"))
	case kind == fs.ModeDir || strings.HasSuffix(m.Name, "/"):
		m.Type, usual = schemas.Directory, ExecutableMode
	case packed.Method != zip.Store && packed.Method != zip.Deflate:
		return m, entryError(m.Name, errors.New("is compressed with another method than deflate"))
	case kind == 0:
		m.Type, m.Size = schemas.Regular, int64(packed.UncompressedSize64)
	case kind == fs.ModeSymlink:
		content, err := m.open()
		if err != nil {
			return m, damaged(err)
		}
		defer content.Close()
		target, err := io.ReadAll(io.LimitReader(content, schemas.MaxPath+1))
		if err != nil {
			return m, damaged(err)
		}
		m.Type, m.Target = schemas.Symlink, string(target)
	}
	if !fromUnix || m.Mode == 0 {
		m.Mode = usual
	}
	return m, nil
}
