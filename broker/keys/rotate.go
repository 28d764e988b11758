package keys

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/internal/durable"
)

// Next is where a role's new login waits until the brokers admit it.
func (s Set) Next(role Role) Folder { return Folder(filepath.Join(string(s), nextDir, string(role))) }

// Stage puts a new login for a role in Next and in the broker's folder. It keeps one that waits there already.
func (s Set) Stage(role Role) error {
	roster, err := s.Roster()
	if err != nil {
		return err
	}
	if _, _, err := s.Folder(role).User(); err != nil {
		return err
	}
	_, waiting, _ := s.Next(role).User() // One that cannot be read is replaced.
	if login, known := roster[waiting]; known && !login.IsRevoked() && login.Expires.IsZero() {
		return nil
	}
	seed, login, err := roster.newLogin(string(role), role)
	if err != nil {
		return err
	}
	if err := s.Next(role).fillLike(s.Folder(role), seed, caFile); err != nil {
		return err
	}
	// Brokers of 0.1.0 read only the lists.
	if err := prepend(s.Folder(Broker).usersFile(role), login.Key); err != nil {
		return err
	}
	return s.Record(Roster{login.Key: login})
}

// Install gives a role's folder the login from Stage. The old ones go on working until Expire or Retire.
func (s Set) Install(role Role) error {
	if err := s.Folder(role).copyFrom(s.Next(role), userFile); err != nil {
		return err
	}
	err := os.RemoveAll(string(s.Next(role)))
	_ = os.Remove(filepath.Dir(string(s.Next(role)))) // Another role's login may still wait there.
	return err
}

// Expire sets the end of a role's logins, but for the one that its folder holds now. It returns that moment.
func (s Set) Expire(role Role, after time.Duration) (time.Time, error) {
	_, replaced, err := s.replaced(role)
	if err != nil {
		return time.Time{}, err
	}
	end := now().Add(after)
	return end, s.change(replaced, func(login *Login) { login.Expires = end })
}

// Retire revokes a role's logins, but for the one that its folder holds now. People keep theirs.
func (s Set) Retire(role Role) error {
	current, replaced, err := s.replaced(role)
	if err != nil {
		return err
	}
	if err := s.change(replaced, revoke); err != nil {
		return err
	}
	return durable.Write(s.Folder(Broker).usersFile(role), []byte(current+"\n"))
}

// replaced returns the public key in a role's folder, and the role's other logins.
func (s Set) replaced(role Role) (current string, others Roster, err error) {
	roster, err := s.Roster()
	if err != nil {
		return "", nil, err
	}
	if _, current, err = s.Folder(role).User(); err != nil {
		return "", nil, err
	}
	others = roster.Select(func(login Login) bool { return login.Name == string(role) && login.Key != current })
	own := roster[current]
	newer := others.Select(func(login Login) bool { return !login.IsRevoked() && login.Added.After(own.Added) })
	if own.IsRevoked() || !own.Expires.IsZero() || len(newer) > 0 {
		return "", nil, fmt.Errorf("%s does not hold the role's newest login, which this would end; use the set that does, or run tfsystem keys rotate %s", s.Folder(role), role)
	}
	return current, others, nil
}

// RotatePool adds a pool key to each folder that has such keys. The old
// ones stay, since they open what the history holds sealed. Whoever was revoked gets nothing.
func (s Set) RotatePool() error {
	people, err := s.people()
	if _, unreadable := s.Folder(Worker).PoolSeeds(); unreadable != nil || err != nil {
		return errors.Join(unreadable, err)
	}
	if err := s.addPoolKey(); err != nil {
		return err
	}
	for _, folder := range holding(poolSeedFile, people) {
		err = errors.Join(err, folder.copyFrom(s.Folder(Worker), poolSeedFile))
	}
	for _, folder := range holding(poolPublicFile, people) {
		err = errors.Join(err, folder.copyFrom(s.Folder(Provider), poolPublicFile))
	}
	everyone := append([]Folder{Folder(s)}, people...)
	for _, role := range Roles {
		everyone = append(everyone, s.Folder(role))
	}
	for _, folder := range holding(commandsFile, everyone) {
		err = errors.Join(err, s.writeCommandKeysTo(folder.file(commandsFile)))
	}
	return err
}

// holding returns the folders that have a file.
func holding(name string, folders []Folder) []Folder {
	return slices.DeleteFunc(slices.Clone(folders), func(folder Folder) bool { return !durable.Exists(folder.file(name)) })
}
