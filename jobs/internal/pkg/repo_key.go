package pkg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/pem"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// keyNote is a comment in a repository's entry: # tfsystem[NAME] [FILE [SHA256 [ORIGIN]]].
// With a digest, it says that a job wrote the key's file, and with a URL or a path, where it got that.
type keyNote struct{ file, digest, origin string }

func noteMark(name string) string { return "# tfsystem[" + name + "]" }

func (n keyNote) isOurs() bool { return n.digest != "" && strings.HasPrefix(n.file, "/etc/") }

func (n keyNote) line(name string) string {
	return strings.TrimSpace(strings.Join([]string{noteMark(name), n.file, n.digest, n.origin}, " ")) + "\n"
}

func readNote(line, name string) (keyNote, bool) {
	rest, is := strings.CutPrefix(strings.TrimSpace(line), noteMark(name))
	fields := append(strings.Fields(rest), "", "", "")
	return keyNote{fields[0], fields[1], fields[2]}, is
}

// key is the signing key in the form in which a spec gave it.
func (e *repoEntry) key(ctx context.Context, host jobs.Host) (kinds.RepoKey, error) {
	if !e.note.isOurs() || e.note.file != string(e.SigningKey) {
		return e.SigningKey, nil
	}
	kept, err := jobs.ReadConfig(ctx, host, e.note.file)
	intact := e.note.origin != "" && kept.SHA256 == e.note.digest
	if err == nil && intact && kinds.RepoKey(e.note.origin).Form() == kinds.KeyPath {
		var original jobs.Config
		original, err = jobs.ReadConfig(ctx, host, e.note.origin)
		intact = keyText(original.Content) == kept.Text()
	}
	if intact {
		return kinds.RepoKey(e.note.origin), err
	}
	return kinds.RepoKey(strings.ToValidUTF8(kept.Text(), "?")), err
}

// placeKey puts the key in a file, and makes the entry name that.
func (r repository) placeKey(ctx context.Context, change *fileChange, spec kinds.PkgRepo, entry *repoEntry, found kinds.PkgRepoState) (err error) {
	key, form := string(entry.SigningKey), entry.SigningKey.Form()
	note := keyNote{file: r.keeper.keyFile(spec)}
	if form == kinds.KeyPath {
		note.origin = key
		if key, err = r.keyToCopy(ctx, key); err != nil || key == "" {
			return err
		}
	}
	if form == kinds.NoKey || note.file == "" {
		return nil
	}
	if form != kinds.KeyPath && entry.SigningKey == found.SigningKey && r.entry.note.isOurs() && r.entry.note.file == note.file {
		entry.SigningKey, entry.note = kinds.RepoKey(note.file), r.entry.note // A key is fetched once.
		return nil
	}
	if form == kinds.KeyURL {
		note.origin = key
		if key, err = fetchKey(ctx, r.job, key); err != nil {
			return err
		}
	}
	// Only apk dictates the name, so only there can it be another's.
	if old, err := jobs.ReadConfig(ctx, r.job, note.file); err != nil {
		return err
	} else if r.name == kinds.Apk && old.Exists() && !slices.Contains(strings.Fields(r.files[0].Text()), note.file) {
		return schemas.Failf(schemas.CodeHost, "%s exists already; set key to that path, or remove it", note.file)
	}
	note.digest = schemas.Digest([]byte(key))
	entry.SigningKey, entry.note = kinds.RepoKey(note.file), note
	return change.put(ctx, note.file, key, 0o644)
}

// keyToCopy is the key at a path if the manager could not read it there, and otherwise empty.
func (r repository) keyToCopy(ctx context.Context, path string) (string, error) {
	found, err := r.job.Inspect(ctx, path, jobs.Want{ContentUpTo: kinds.MaxPkgKey})
	switch {
	case err != nil:
		return "", err
	case found.Type != schemas.Regular:
		return "", schemas.Failf(schemas.CodeNotFound, "the host has no key at %s; let this resource depend on the one that puts it there", path)
	case r.name == kinds.Apk && !strings.HasPrefix(path, apkKeys):
		return "", schemas.Failf(schemas.CodeInvalid, "apk reads keys only from %s; put the key there", apkKeys)
	case r.name != kinds.Apt || aptReadsKey(jobs.Config{Entry: found, Name: path}):
		return "", nil
	}
	return keyText(found.Content), nil
}

// aptReadsKey knows that apt reads a key as an ordinary user, and as text just if its name ends in .asc.
func aptReadsKey(key jobs.Config) bool {
	if !strings.HasSuffix(key.Name, ".asc") {
		return !isPrivate(key) && isBinaryKey(key.Content)
	}
	return !isPrivate(key) && keyText(key.Content) == strings.Trim(key.Text(), "\n")+"\n"
}

// fetchKey has the host download a key, and returns it as text.
func fetchKey(ctx context.Context, job jobs.Job, url string) (string, error) {
	download := kinds.Download{URL: kinds.DownloadURL(url), Path: kinds.PkgKeyScratch, Refetch: true}
	if _, err := file.Download.Do(ctx, jobs.Job{Host: job.Host}, schemas.Converge, download); err != nil {
		return "", cmp.Or(ctx.Err(), jobs.About("its key", schemas.AsFailure(err)))
	}
	fetched, err := job.Inspect(ctx, kinds.PkgKeyScratch, jobs.Want{ContentUpTo: kinds.MaxPkgKey})
	if err := cmp.Or(err, jobs.Remove(ctx, job, kinds.PkgKeyScratch, kinds.PkgKeyScratch)); err != nil {
		return "", err
	}
	key := keyText(fetched.Content)
	if key == "" {
		return "", schemas.Failf(schemas.CodeRejected, "its key: the URL leads to no public key of up to 1 MiB; check it")
	}
	return key, nil
}

// keyText is the public key in a file, as text that every manager reads. It is empty if there is none.
func keyText(content []byte) string {
	key := kinds.RepoKey(armored(content)).Plain()
	if key.Form() != kinds.KeyText || key.Check() != nil {
		return ""
	}
	return string(key)
}

func isBinaryKey(key []byte) bool {
	publicKeyPackets := []byte{0x98, 0x99, 0x9a, 0xc6}
	return len(key) > 0 && slices.Contains(publicKeyPackets, key[0])
}

// armored makes text of a binary OpenPGP key, since apt goes by a file's extension.
func armored(key []byte) string {
	if !isBinaryKey(key) {
		return string(key)
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PGP PUBLIC KEY BLOCK", Bytes: key})
	return string(bytes.Replace(text, []byte("\n"), []byte("\n\n"), 1))
}
