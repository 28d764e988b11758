package tree

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"path"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// The archives of these tests are lists of "name", "dir/", "link -> target" and "copy => name". A file holds its name.

var released = time.Unix(1_700_000_000, 0)

func tarOf(members ...string) []byte {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, m := range members {
		header := &tar.Header{Name: m, Mode: 0o6777, ModTime: released}
		if name, target, is := strings.Cut(m, " -> "); is {
			header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name, target
		} else if name, target, is := strings.Cut(m, " => "); is {
			header.Typeflag, header.Name, header.Linkname = tar.TypeLink, name, target
		} else if !strings.HasSuffix(m, "/") {
			header.Size = int64(len(m))
		}
		_ = writer.WriteHeader(header)
		_, _ = writer.Write([]byte(m[:header.Size]))
	}
	_ = writer.Close()
	return packed.Bytes()
}

func zipOf(members ...string) []byte {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, m := range members {
		name, target, isLink := strings.Cut(m, " -> ")
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		if isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
			m = target
		}
		content, _ := writer.CreateHeader(header)
		_, _ = content.Write([]byte(m))
	}
	_ = writer.Close()
	return packed.Bytes()
}

func gzipped(plain []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	return packed.Bytes()
}

func sectionOf(packed []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(packed), 0, int64(len(packed)))
}

func TestArchiveLosesItsDangerousModes(t *testing.T) {
	compressor, _ := zstd.NewWriter(nil)
	packed := compressor.EncodeAll(tarOf("top/", "/top/a/b", "top/c => top/a/b", "top/d/", "top/l -> /etc"), nil)
	archive, err := ReadArchive(t.Context(), sectionOf(packed), Choice{Strip: 1})
	if err != nil {
		t.Fatal(err)
	}
	file := Entry{Name: "a/b", Type: schemas.Regular, Mode: 0o775, Size: 8, SHA256: schemas.Digest([]byte("/top/a/b")), ModTime: released}
	twin := file
	twin.Name = "c"
	want := Manifest{
		{Name: "a", Type: schemas.Directory, Mode: 0o755},
		file,
		twin,
		{Name: "d", Type: schemas.Directory, Mode: 0o2775, ModTime: released},
		{Name: "l", Type: schemas.Symlink, Target: "/etc", ModTime: released},
	}
	if !reflect.DeepEqual(archive.Manifest, want) {
		t.Errorf("got %+v", archive.Manifest)
	}
}

func TestPartOfAnArchive(t *testing.T) {
	packed := tarOf("top/", "top/bin/", "top/bin/app", "top/bin/app.debug", "top/bin/twin => top/bin/app.debug", "top/doc/", "top/doc/bin/x", "top/empty/")
	for want, choice := range map[string]Choice{
		"bin bin/app bin/twin":                 {Include: kinds.PathPatterns{"/bin"}, Exclude: kinds.PathPatterns{"*.debug"}},
		"bin bin/app empty":                    {Include: kinds.PathPatterns{"app", "empty/"}},
		"doc empty":                            {Exclude: kinds.PathPatterns{"bin"}},
		`include has "top/bin", which matches`: {Include: kinds.PathPatterns{"app", "top/bin"}},
	} {
		choice.Strip = 1
		archive, err := ReadArchive(t.Context(), sectionOf(packed), choice)
		if err != nil {
			if !strings.HasPrefix(err.Error(), want) {
				t.Errorf("%+v: %v", choice, err)
			}
			continue
		}
		if got := lists.Map(archive.Manifest, func(e Entry) string { return e.Name }); strings.Join(got, " ") != want || archive.Manifest[0].Mode != 0o2775 {
			t.Errorf("%+v gives %+v", choice, archive.Manifest)
		}
		if err := WritePack(io.Discard, archive.Contents(t.Context(), sectionOf(packed)), archive.Manifest); err != nil {
			t.Errorf("%+v: %v", choice, err)
		}
	}
}

func TestArchivesThatAreRefused(t *testing.T) {
	whole := gzipped(tarOf("a", "b"))
	for words, archives := range map[string][][]byte{
		"would land outside":       {tarOf("../a"), tarOf("/../a"), tarOf("a/../../b"), zipOf("../a"), zipOf(`a\..\..\b`)},
		"lies beneath the":         {tarOf("l -> /etc", "l/a"), zipOf("l -> ..", "l/a"), tarOf("a", "a/b")},
		"both a directory and":     {tarOf("l/a", "l -> /etc"), tarOf("l -> /etc", "l/")},
		"no earlier file":          {tarOf("a => /etc/shadow"), tarOf("a => ../b")},
		"reserved for locks":       {tarOf(".a" + schemas.LockSuffix)},
		"damaged or cut short":     {whole[:len(whole)-4], tarOf("a", "b")[:1024], zipOf("a")[:40]},
		"neither a zip file nor a": {nil, []byte("<html>Not found</html>")},
	} {
		for i, packed := range archives {
			if _, err := ReadArchive(t.Context(), sectionOf(packed), Choice{}); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("archive %d gave %v, and not %q", i, err, words)
			}
		}
	}
}

func FuzzArchive(f *testing.F) {
	members := []string{"d/", "d/e/f", "./g", "d/l -> ../g"}
	f.Add(tarOf(append(members, "h => g")...), uint8(0))
	f.Add(gzipped(tarOf(members...)), uint8(1))
	f.Add(zipOf(members...), uint8(0))
	f.Fuzz(func(t *testing.T, packed []byte, strip uint8) {
		archive, err := ReadArchive(t.Context(), sectionOf(packed), Choice{Strip: int(strip % 3)})
		if err != nil {
			return
		}
		dirs := map[string]bool{".": true}
		for _, entry := range archive.Manifest {
			if !dirs[path.Dir(entry.Name)] || path.Join("/top", entry.Name) != "/top/"+entry.Name {
				t.Fatalf("%q may land elsewhere", entry.Name)
			}
			dirs[entry.Name] = entry.Type == schemas.Directory
		}
		if decoded, err := Decode(archive.Manifest.Encode()); err != nil || !reflect.DeepEqual(decoded, archive.Manifest) {
			t.Fatalf("the manifest came back as %+v, %v", decoded, err)
		}
		var pack bytes.Buffer
		if err = WritePack(&pack, archive.Contents(t.Context(), sectionOf(packed)), archive.Manifest); err == nil {
			err = WritePack(io.Discard, ReadPack(Opened(&pack)), archive.Manifest)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
