package pkg

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Repo runs a kinds.PkgRepo.
var Repo = jobs.Convergent(observeRepo, convergeRepo)

// repoManager is a manager that keeps its repositories in files.
type repoManager interface {
	// repoFiles lists the files that may hold a repository. It is written to the first.
	repoFiles(name string) []string
	// readRepo returns nil if the file does not hold it.
	readRepo(file jobs.Config, name string) (*repoEntry, error)
	// writeRepo returns the text of the first file with the entry in it, or without if that is nil.
	writeRepo(text, name string, entry *repoEntry) string
	// keyFile is where to keep a key that is not on the host yet. It is empty if the manager fetches that itself.
	keyFile(spec kinds.PkgRepo) string
	// clashScript fails if the manager cannot read the repository beside its other sources, and prints the files of those that clash with it.
	// It asks no server, and is empty if no source can clash.
	clashScript(name string) string
	// trialScript fails unless the manager can read the repository's index, and trusts it.
	trialScript(name string) string
}

// keyImporter is a repoManager that trusts only the keys in a keyring of its own.
type keyImporter interface {
	importScript(file string) string
}

// repoEntry is a repository as its file has it, where SigningKey is only a path or a URL.
type repoEntry struct {
	kinds.PkgSource
	note keyNote
}

// repository is all that a host holds about one.
type repository struct {
	*session
	keeper repoManager
	files  []jobs.Config
	// entry is nil if it does not exist.
	entry *repoEntry
	// file holds the entry.
	file jobs.Config
}

func readRepository(ctx context.Context, job jobs.Job, spec kinds.PkgRepo) (r repository, err error) {
	if r.session, _, err = survey(ctx, job, kinds.PkgManager(spec.Manager), nil); err != nil {
		return r, err
	}
	var keeps bool
	if r.keeper, keeps = r.driver.(repoManager); !keeps {
		return r, schemas.Failf(schemas.CodeUnsupported, "Homebrew has taps in place of repositories; name a formula as user/tap/formula")
	}
	for _, name := range r.keeper.repoFiles(string(spec.Name)) {
		file, err := jobs.ReadConfig(ctx, job, name)
		if err != nil {
			return r, err
		}
		entry, err := r.keeper.readRepo(file, string(spec.Name))
		r.files = append(r.files, file)
		switch {
		case err != nil:
			return r, err
		case entry != nil && r.entry != nil:
			return r, schemas.Failf(schemas.CodeHost, "both %s and %s hold it; remove one", r.files[0].Name, name)
		case entry != nil:
			r.entry, r.file = entry, file
		}
	}
	return r, nil
}

func observeRepo(ctx context.Context, job jobs.Job, spec kinds.PkgRepo) (kinds.PkgRepoState, error) {
	r, err := readRepository(ctx, job, spec)
	if err != nil {
		return kinds.PkgRepoState{}, err
	}
	if r.entry == nil {
		return kinds.PkgRepoState{Manager: r.name}, nil
	}
	job.ExpectLabels(spec.Ensure, r.file.Path)
	if r.entry.note.isOurs() {
		job.ExpectLabels(spec.Ensure, r.entry.note.file)
	}
	source := r.entry.PkgSource
	source.SigningKey, err = r.entry.key(ctx, job)
	return kinds.PkgRepoState{Manager: r.name, Exists: true, File: r.file.Name, PkgSource: source.Plain(spec.Name, r.name)}, err
}

func isPrivate(file jobs.Config) bool { return file.Mode&0o004 == 0 }

// convergeRepo takes back a change that fails its trial, since one bad source stops every install.
func convergeRepo(ctx context.Context, job jobs.Job, spec kinds.PkgRepo, found kinds.PkgRepoState) error {
	if err := jobs.RequireRoot(ctx, job, "change the sources of packages"); err != nil {
		return err
	}
	r, err := readRepository(ctx, job, spec)
	if err != nil {
		return err
	}
	change, entry := &fileChange{host: job}, (*repoEntry)(nil)
	if spec.Ensure != schemas.Absent {
		entry = &repoEntry{PkgSource: spec.Plain(spec.Name, r.name)}
		err = r.placeKey(ctx, change, spec, entry, found)
	}
	if err == nil {
		err = r.write(ctx, change, string(spec.Name), entry)
	}
	if err == nil && entry != nil {
		err = r.checkClashes(ctx, string(spec.Name))
	}
	if importer, imports := r.keeper.(keyImporter); err == nil && entry != nil && imports && entry.SigningKey != "" {
		_, err = jobs.Must(ctx, r.ask, "import its key", importer.importScript(string(entry.SigningKey)))
	}
	if err == nil && entry != nil && !spec.Unverified {
		err = r.try(ctx, string(spec.Name))
	}
	if err != nil {
		change.takeBack(context.WithoutCancel(ctx))
	}
	return err
}

func (r repository) write(ctx context.Context, change *fileChange, name string, entry *repoEntry) error {
	var mode schemas.Mode
	moves := r.entry != nil && r.file.Name != r.files[0].Name
	if entry != nil && (entry.holdsCredentials() || moves && isPrivate(r.file)) {
		mode = 0o600
	}
	text := r.keeper.writeRepo(r.files[0].Text(), name, entry)
	if (r.name == kinds.Apk || r.name == kinds.Pacman) && text == "" {
		text = "\n" // These want their file.
	}
	if err := change.put(ctx, r.files[0].Name, text, mode); err != nil {
		return err
	}
	if moves {
		if err := change.put(ctx, r.file.Name, "", 0); err != nil {
			return err
		}
	}
	if r.entry != nil && r.entry.note.isOurs() && !slices.Contains(strings.Fields(text), r.entry.note.file) {
		return change.put(ctx, r.entry.note.file, "", 0)
	}
	return nil
}

func (r repository) checkClashes(ctx context.Context, name string) error {
	script := r.keeper.clashScript(name)
	if script == "" {
		return nil
	}
	output, err := r.ask(ctx, script)
	if err != nil || output.ExitCode == 0 {
		return err
	}
	problem := "cannot read its sources, so they stay as they were; repair the one that it reports"
	if files := strings.Fields(string(output.Stdout)); len(files) > 0 {
		problem = "has the repository in " + list(files) + " too, with other settings, so the sources stay as they were; remove it there, or make the two agree"
	}
	return schemas.Failf(schemas.CodeRejected, "%s %s", r.name, problem).WithDetail(jobs.Output{Stderr: output.Stderr}.Tail())
}

// distrusted matches a trial that failed on the signature, which verify = false would only put off until the next install.
var distrusted = regexp.MustCompile(`NO_PUBKEY|UNTRUSTED|not signed|is unknown|[Ss]ignature`)

func (r repository) try(ctx context.Context, name string) error {
	output, err := r.ask(ctx, r.keeper.trialScript(name))
	if err != nil || output.ExitCode == 0 {
		return err
	}
	advice := "check its url, or set verify = false if its server is only away for now"
	if failedWith(output, distrusted) {
		advice = "check that key is the one that signs it, and an undamaged copy"
	}
	return schemas.Failf(schemas.CodeRejected, "%s cannot use the repository, so the sources stay as they were; %s", r.name, advice).
		WithDetail(output.Tail())
}

// fileChange is a change to several files that can be taken back.
type fileChange struct {
	host   jobs.Host
	before []jobs.Config
}

func (c *fileChange) put(ctx context.Context, name, text string, mode schemas.Mode) error {
	file, err := jobs.ReadConfig(ctx, c.host, name)
	if err != nil {
		return err
	}
	c.before = append(c.before, file)
	return file.Put(ctx, c.host, text, mode)
}

// takeBack reports no failure, since the one that led to it says more.
func (c *fileChange) takeBack(ctx context.Context) {
	for _, file := range slices.Backward(c.before) {
		_ = jobs.PutConfig(ctx, c.host, file.Name, file.Text(), file.Mode)
	}
}

var (
	loginOrQuery = regexp.MustCompile(`://[^/\s]+@|://\S*\?`)
	// longSegment is a part of a path that is long enough for a token, and is no host or file name.
	longSegment = regexp.MustCompile(`^[\w=-]{16,}$`)
)

// holdsCredentials decides whether an entry is for root alone. Not all are, since ordinary users could then not search for packages.
func (e *repoEntry) holdsCredentials() bool {
	for option, value := range e.Options {
		if strings.Contains(option, "password") || mayHoldToken(value) {
			return true
		}
	}
	return slices.ContainsFunc([]string{string(e.URL), string(e.SigningKey), e.note.origin}, mayHoldToken)
}

// mayHoldToken reports whether text is a URL with a login, a query, or a part that is not made of plain words.
func mayHoldToken(text string) bool {
	_, rest, isURL := strings.Cut(text, "://")
	return isURL && (loginOrQuery.MatchString(text) || slices.ContainsFunc(strings.Split(rest, "/")[1:], func(segment string) bool {
		return longSegment.MatchString(segment) && strings.ContainsFunc(segment, func(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) })
	}))
}
