package keys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/broker/internal/durable"
)

// Pool names the pool key where a role could stand.
const Pool = "pool"

// A name has one letter case, so that two cannot share a folder on any file system, or be taken for each other.
var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,39}$`)

// CheckName accepts the name of a person or a pipeline.
func CheckName(name string) error {
	switch {
	case !namePattern.MatchString(name):
		return fmt.Errorf("a name is 1 to 40 lower-case letters, digits, dots, dashes and underscores, and begins with a letter or a digit; %.50q is not", name)
	case isReserved(strings.TrimRight(name, "._-")):
		return fmt.Errorf("%q would pass for a key that everyone shares; choose another name", name)
	}
	return nil
}

func isReserved(name string) bool { return name == Pool || slices.Contains(Roles, Role(name)) }

// Person returns the keys of a person or a pipeline.
func (s Set) Person(name string) Folder { return Folder(filepath.Join(string(s), peopleDir, name)) }

// AddPerson makes a folder like the role's, with a login of its own. A name that was revoked gets a new one.
func (s Set) AddPerson(name string, role Role) error {
	if err := CheckName(name); err != nil {
		return err
	}
	roster, err := s.Roster()
	if err != nil {
		return err
	}
	if len(roster.Select(func(login Login) bool { return login.Name == name && !login.IsRevoked() })) > 0 {
		return fmt.Errorf("%s has a key already; to replace it, first run tfsystem keys revoke %[1]s", name)
	}
	folder := s.Person(name)
	if _, earlier, _ := folder.User(); earlier != "" && !roster[earlier].IsRevoked() {
		return fmt.Errorf("%s holds a key that was not revoked, and keys are never overwritten; move it away, or choose another name", folder)
	}
	seed, login, err := roster.newLogin(name, role)
	if err != nil {
		return err
	}
	if err := folder.fillLike(s.Folder(role), seed, caFile, poolSeedFile, poolPublicFile, commandsFile); err != nil {
		return err
	}
	return s.Record(Roster{login.Key: login})
}

// fillLike makes the folder afresh, with a login and those of the named files that model has.
func (f Folder) fillLike(model Folder, seed string, names ...string) error {
	if err := errors.Join(os.RemoveAll(string(f)), durable.MkdirAll(string(f))); err != nil {
		return err
	}
	for _, name := range names {
		if err := f.copyFrom(model, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return durable.Write(f.UserFile(), []byte(seed+"\n"))
}

func (f Folder) copyFrom(model Folder, name string) error {
	content, err := os.ReadFile(model.file(name))
	if err != nil {
		return err
	}
	return durable.Write(f.file(name), content)
}

// Revoke ends every login of a person, in any letter case. It is safe to repeat.
func (s Set) Revoke(name string) error {
	if name = strings.ToLower(name); isReserved(name) {
		return fmt.Errorf("%s is a key that everyone shares; replace it with tfsystem keys rotate %[1]s --grace 0", name)
	}
	roster, err := s.Roster()
	if err != nil {
		return err
	}
	own := roster.Select(func(login Login) bool { return login.Name == name })
	if len(own) == 0 {
		return fmt.Errorf("nobody is named %.50q; tfsystem keys list shows who has a key", name)
	}
	return s.change(own, revoke)
}

// people returns the folders of those who still have a key.
func (s Set) people() (folders []Folder, err error) {
	roster, err := s.Roster()
	for _, login := range roster {
		if !login.IsShared() && !login.IsRevoked() {
			folders = append(folders, s.Person(login.Name))
		}
	}
	return folders, err
}
