package file

import (
	"bytes"
	"context"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// AuthorizedKeys is the kind of schemas.AuthorizedKeys.
var AuthorizedKeys = jobs.Convergent(observeKeys, convergeKeys)

func observeKeys(ctx context.Context, job jobs.Job, spec schemas.AuthorizedKeys) (state schemas.AuthorizedKeysState, err error) {
	home, err := visitHome(ctx, job, spec.User)
	if err != nil || home == nil {
		return state, err
	}
	state = schemas.AuthorizedKeysState{UserExists: true, FileExists: home.file != nil, Obstacle: home.obstacle()}
	if state.Obstacle == "" {
		state.Empty = home.file != nil && len(home.content) == 0
		state.Path = path.Join(home.Home, ".ssh/authorized_keys")
		state.Lines = surveyKeys(home.content, spec)
		state.Insecure = !home.accepts(home.ssh, searchable) || !home.accepts(home.file, readable)
		state.HomeWritable = home.dir != nil && home.dir.mode&writableByOthers != 0
	}
	return state, nil
}

func convergeKeys(ctx context.Context, job jobs.Job, spec schemas.AuthorizedKeys, _ schemas.AuthorizedKeysState) error {
	if spec.AsFound {
		return errAsFound
	}
	home, err := visitHome(ctx, job, spec.User)
	switch {
	case err != nil:
		return err
	case home == nil:
		return jobs.Users.Lacks(spec.User)
	case home.dir == nil:
		return schemas.Failf(schemas.CodeNotFound, "the user's home directory, %q, does not exist; create it first, as create_home does", home.Home)
	}
	if spec.Grants() {
		if err := home.prepare(ctx); err != nil {
			return err
		}
	}
	defer job.Unlock()
	if err := home.lock(ctx); err != nil {
		return err
	}
	edited := editKeys(home.content, spec)
	switch {
	case len(edited) == 0 && spec.RemoveEmpty:
		return home.remove(ctx)
	case len(edited) > schemas.MaxEditedFile:
		return tooLargeToEdit(int64(len(edited)))
	case bytes.Equal(edited, home.content) && home.accepts(home.file, readable):
		return nil
	}
	return home.write(ctx, edited, spec.Grants())
}

// surveyKeys picks the lines that the spec is about.
func surveyKeys(content text, spec schemas.AuthorizedKeys) (lines [][]byte) {
	goal := spec.Goal()
	for _, line := range content.lines() {
		_, named := goal[schemas.ParseAuthorizedKey(string(line)).Fingerprint]
		if schemas.IsKeyLine(string(line)) && (named || spec.AsFound || spec.ClaimsAll()) {
			lines = append(lines, line)
		}
	}
	return lines
}

// editKeys changes a key where its first line stands, and adds new keys at the end.
func editKeys(content text, spec schemas.AuthorizedKeys) text {
	goal := spec.Goal()
	held := schemas.NewKeySet(schemas.AuthorizedKeysState{Lines: surveyKeys(content, spec)}.Keys())
	ending, written := content.endingNear(len(content)), map[string]bool{}
	linesOf := func(fingerprint string) (lines []byte) {
		if !written[fingerprint] {
			for _, key := range goal[fingerprint] {
				lines = append(lines, key.Line+ending...)
			}
		}
		written[fingerprint] = true
		return lines
	}

	edited := append(text{}, content[:content.start()]...)
	for at, line := range content.lines() {
		fingerprint := schemas.ParseAuthorizedKey(string(line)).Fingerprint
		if !schemas.IsKeyLine(string(line)) || goal.Agrees(held, fingerprint) {
			edited = append(edited, content[at.start:at.next]...)
		} else {
			edited = append(edited, linesOf(fingerprint)...)
		}
	}
	var added []byte
	for _, key := range schemas.KeysIn(spec.Keys...) {
		if held[key.Fingerprint] == nil {
			added = append(added, linesOf(key.Fingerprint)...)
		}
	}
	if added == nil {
		return edited
	}
	return edited.insert(len(edited), string(bytes.TrimSuffix(added, []byte(ending))))
}
