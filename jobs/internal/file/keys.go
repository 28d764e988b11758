package file

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file/internal/sshd"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/sshkey"
)

// AuthorizedKeys runs a kinds.AuthorizedKeys.
var AuthorizedKeys = jobs.Convergent(observeKeys, convergeKeys)

// keyFiles are those that a spec is about.
type keyFiles struct {
	*keyHolder
	// primary gets new keys. It is nil if sshd reads no file.
	primary *keyFile
	// others are those of the rest that exist.
	others []*keyFile
	// elsewhere has the spec's lines in those of them that let the user in.
	elsewhere [][]byte
}

// chooseFiles returns the rest as patterns.
func (h *keyHolder) chooseFiles(spec kinds.AuthorizedKeys) (primary string, rest []string) {
	usual := sshd.Locate(kinds.DefaultKeyFile, h.UserEntry)
	switch {
	case spec.Path != "" || spec.RemoveEmpty:
		return cmp.Or(string(spec.Path), usual), nil
	case slices.Contains(h.rules.Files, usual):
		primary = usual
	case len(h.rules.Files) > 0:
		primary = h.rules.Files[0]
	}
	rest = slices.Concat(h.rules.Files, h.rules.OtherFiles)
	for _, file := range spec.Written {
		rest = append(rest, sshd.Locate(file, h.UserEntry))
	}
	if spec.IsUndo() && spec.Written == nil {
		rest = append(rest, usual)
	}
	return primary, lists.Without(rest, []string{primary, ""})
}

// visitKeyFiles takes one round trip if only the primary file exists.
func (h *keyHolder) visitKeyFiles(ctx context.Context, spec kinds.AuthorizedKeys) (*keyFiles, error) {
	files := &keyFiles{keyHolder: h}
	primary, rest := h.chooseFiles(spec)
	calls := jobs.Script("list_others %s", primary)
	for _, pattern := range rest {
		calls += " " + sshd.Glob(pattern)
	}
	if primary != "" {
		files.primary = h.fileAt(primary)
		calls += "\n" + files.primary.lookCall()
	}
	printed, err := h.query(ctx, calls)
	others, printed := cutWords(printed)
	if err == nil && primary != "" {
		err = files.primary.see(printed)
	}
	for _, other := range lists.Unique(others) {
		file := h.fileAt(other)
		files.others = append(files.others, file)
		if err == nil {
			err = file.look(ctx)
		}
	}
	for _, file := range append([]*keyFile{files.primary}, files.others...) {
		if file != nil && err == nil && h.UID >= 0 {
			err = h.learnGroups(ctx, file.way)
		}
	}
	return files, err
}

// findKeyFiles returns nil if the spec needs a user that the host lacks.
func findKeyFiles(ctx context.Context, job jobs.Job, spec kinds.AuthorizedKeys) (*keyFiles, error) {
	if draft, drafted := jobs.Drafted[draftKeys](job); drafted {
		primary := draft.file.copyFor(job)
		return &keyFiles{keyHolder: primary.keyHolder, primary: primary}, nil
	}
	holder, exists, err := findKeyHolder(ctx, job, string(spec.User))
	if err != nil || !exists && spec.Ensure != schemas.Absent {
		return nil, err
	}
	return holder.visitKeyFiles(ctx, spec)
}

func (f *keyFile) isRead() bool { return slices.Contains(f.rules.Files, f.path) }

func observeKeys(ctx context.Context, job jobs.Job, spec kinds.AuthorizedKeys) (state kinds.AuthorizedKeysState, err error) {
	files, err := findKeyFiles(ctx, job, spec)
	if files == nil || err != nil {
		return state, err
	}
	state = kinds.AuthorizedKeysState{UserExists: files.UID >= 0, Survey: files}
	if primary := files.primary; primary != nil {
		state.FileExists, state.Obstacle = primary.file() != nil, primary.obstacle()
		if state.Obstacle != "" {
			return state, nil
		}
		state.Path, state.Unread, state.MissingFrom = primary.path, !primary.isRead(), primary.missingFrom()
		state.Empty = state.FileExists && len(primary.content) == 0
		state.Insecure = primary.isRead() && primary.isInsecure()
		state.Lines = surveyKeys(primary.content, spec)
		for _, found := range []*inode{primary.sshDir(), primary.file()} {
			if found != nil {
				job.ExpectLabels(spec.Ensure, found.path)
			}
		}
	}
	for _, file := range files.others {
		switch obstacle := file.obstacle(); {
		case obstacle != "" && spec.Revokes():
			state.Obstacle = obstacle
		case obstacle != "":
		case file.isRead() && !file.isInsecure() && file.refusal() == "":
			files.elsewhere = append(files.elsewhere, surveyKeys(file.content, spec)...)
		default:
			state.Stray = append(state.Stray, surveyKeys(file.content, spec)...)
		}
	}
	state.Lines = append(state.Lines, files.elsewhere...)
	if spec.Grants() {
		state.Refusal = files.refusal(spec)
	}
	return state, nil
}

const dropbearOptions = "restrict no-pty no-port-forwarding no-agent-forwarding no-x11-forwarding no-touch-required verify-required command= permitopen= permitlisten="

// refusal says why the server would not let the spec's keys in, whatever a change does.
func (f *keyFiles) refusal(spec kinds.AuthorizedKeys) string {
	switch {
	case f.primary == nil:
		return "sshd reads no file of keys for this user; give it a home and an AuthorizedKeysFile, or set path"
	case !f.primary.isRead():
		return ""
	case f.rules.RefusesKeys && spec.Path == "":
		return "sshd takes no keys from this user; set PubkeyAuthentication yes first, or set path"
	}
	for _, key := range sshkey.In(spec.Keys...) {
		if option := key.OptionOutside(dropbearOptions); option != "" && f.rules.Dropbear {
			return "Dropbear passes over a key with the option " + option + "; leave that out"
		}
	}
	return f.primary.refusal()
}

// convergeKeys revokes even where it cannot grant.
func convergeKeys(ctx context.Context, job jobs.Job, spec kinds.AuthorizedKeys, found kinds.AuthorizedKeysState) error {
	switch {
	case spec.AsFound:
		return errAsFound
	case found.Obstacle != "":
		return errObstacle(found.Obstacle)
	case !found.UserExists && spec.Ensure != schemas.Absent:
		return jobs.Users.NotFound(string(spec.User))
	}
	files := found.Survey.(*keyFiles)
	rest := files.others
	if spec.Grants() && found.Refusal == "" {
		if err := files.grant(ctx, job, spec); err != nil {
			return err
		}
	} else if files.primary != nil {
		rest = append(rest, files.primary)
	}
	for _, file := range rest {
		if err := files.amend(ctx, job, file, spec); err != nil {
			return err
		}
	}
	if found.Refusal != "" {
		return schemas.Failf(schemas.CodeHost, "%s", found.Refusal)
	}
	return nil
}

// grant leaves a primary file that has the keys, and that sshd accepts.
func (f *keyFiles) grant(ctx context.Context, job jobs.Job, spec kinds.AuthorizedKeys) error {
	if err := f.primary.prepare(ctx); err != nil {
		return err
	}
	return f.save(ctx, job, f.primary, keyEdit{secure: f.primary.isRead(), apply: func(content []byte) []byte {
		return addKeys(editKeys(content, spec), spec, f.elsewhere)
	}})
}

// amend only changes and removes the keys that a file has.
func (f *keyFiles) amend(ctx context.Context, job jobs.Job, file *keyFile, spec kinds.AuthorizedKeys) error {
	edit := keyEdit{removeEmpty: spec.RemoveEmpty, apply: func(content []byte) []byte { return editKeys(content, spec) }}
	if file.file() == nil || file.obstacle() != "" || bytes.Equal(edit.apply(file.content), file.content) && !spec.RemoveEmpty {
		return nil
	}
	return f.save(ctx, job, file, edit)
}
