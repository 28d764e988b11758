package mirror

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/schemas/tree"
)

// A load is what is sent to a stage, with final modes and times. It travels as a tar archive or, to a host without tar, as pieces.
// Links come last, so that nothing is written through one even where names ignore case.
type load struct {
	// entries are as the manifest has them.
	entries     []tree.Entry
	dirs, links []tree.Entry
	// files are by digest.
	files map[string][]tree.Entry
}

// eachFile has the files in the order in which their contents come.
func (l load) eachFile(contents tree.Contents, send func(file tree.Entry, content io.Reader) error) error {
	return contents.Deliver(l.entries, func(file tree.Entry, content io.Reader) error {
		again := func() io.Reader { return content }
		if len(l.files[file.SHA256]) > 1 {
			whole, err := io.ReadAll(content)
			if err != nil {
				return err
			}
			again = func() io.Reader { return bytes.NewReader(whole) }
		}
		for _, twin := range l.files[file.SHA256] {
			if err := send(twin, again()); err != nil {
				return err
			}
		}
		return nil
	})
}

// unpackTar only ever sees names that were checked, in a directory with nothing else in it.
// The tar of macOS would take a file named ._NAME for the attributes of another.
const unpackTar = `unset TAR_OPTIONS; if [ -d /System/Library/CoreServices ]; then set -- --options '!mac-ext'; else set --; fi
tar -xpof - "$@" && cat >/dev/null`

func (l load) writeTar(to io.Writer, contents tree.Contents) error {
	buffered := bufio.NewWriterSize(to, 256<<10)
	archive, buffer := tar.NewWriter(buffered), make([]byte, 64<<10)
	begin := func(flag byte, entry tree.Entry) error {
		return archive.WriteHeader(&tar.Header{
			Format: tar.FormatGNU, Typeflag: flag, Name: "./" + entry.Name, Linkname: entry.Target,
			Mode: int64(entry.Mode), Size: entry.Size, ModTime: entry.ModTime,
		})
	}
	for _, dir := range l.dirs {
		if err := begin(tar.TypeDir, dir); err != nil {
			return err
		}
	}
	err := l.eachFile(contents, func(file tree.Entry, content io.Reader) error {
		if err := begin(tar.TypeReg, file); err != nil {
			return err
		}
		_, err := io.CopyBuffer(archive, content, buffer)
		return err
	})
	for _, link := range l.links {
		if link.Mode = 0o777; err == nil {
			err = begin(tar.TypeSymlink, link)
		}
	}
	if err != nil {
		return err
	}
	return cmp.Or(archive.Close(), buffered.Flush())
}

// A piece is a line with a file's number and size, and then its bytes. A last line says "end".
// The shell's read takes no more than its line, and nothing from the input is ever run.
const readPiecesScript = `while read -r number size || exit; [ "$number" != end ]; do
	case $number in '' | *[!0-9]*) exit 1 ;; esac
	eval "name=\${$number}"
	dd bs=262144 count="$size" iflag=count_bytes,fullblock status=none >"./$name" || exit
done`

// numbered has the files in the order of their numbers, which start at 1.
func (l load) numbered() (files []tree.Entry) {
	for _, digest := range lists.Keys(l.files) {
		files = append(files, l.files[digest]...)
	}
	return files
}

// unpackPieces starts a program for each file, where tar is one for all.
func (l load) unpackPieces() string {
	files := l.numbered()
	steps := []string{overNames("mkdir -p", namesOf(l.dirs)), "set -- " + shellwords.Join(namesOf(files)...), readPiecesScript}
	for _, link := range l.links {
		steps = append(steps, jobs.Script("ln -sT -- %s %s", link.Target, "./"+link.Name))
	}
	byCommand := map[string][]string{}
	for _, entry := range slices.Concat(l.dirs, files) {
		for _, command := range []string{"chmod 0" + entry.Mode.String(), "env " + touch(entry.ModTime)} {
			byCommand[command] = append(byCommand[command], entry.Name)
		}
	}
	for _, command := range lists.Keys(byCommand) {
		steps = append(steps, overNames(command, byCommand[command]))
	}
	return strings.Join(steps, " || exit\n")
}

func (l load) writePieces(to io.Writer, contents tree.Contents) error {
	numbers := map[string]int{}
	for i, file := range l.numbered() {
		numbers[file.Name] = i + 1
	}
	buffered := bufio.NewWriterSize(to, 256<<10)
	err := l.eachFile(contents, func(file tree.Entry, content io.Reader) error {
		fmt.Fprintln(buffered, numbers[file.Name], file.Size)
		_, err := io.Copy(buffered, content)
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(buffered, "end")
	return buffered.Flush()
}
