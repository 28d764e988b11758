package jobs

import (
	"cmp"
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Config is a file of the system's configuration, as a job found it.
type Config struct {
	Entry
	// Name is the path that was asked for, where Entry.Path is what that leads to.
	Name string
}

// ReadConfig reads a text file that need not exist.
func ReadConfig(ctx context.Context, host Host, name string) (Config, error) {
	entry, err := host.Inspect(ctx, name, Want{ContentUpTo: schemas.MaxInlineContent})
	config := Config{entry, name}
	switch {
	case err != nil:
		return config, about(name, err)
	case config.Exists() && entry.Type != schemas.Regular:
		return config, schemas.Failf(schemas.CodeHost, "%s is not a file; remove it", name)
	case config.Exists() && entry.Content == nil:
		return config, schemas.Failf(schemas.CodeTooLarge, "%s is past the limit of 16 MiB; check what is in it", name)
	}
	return config, nil
}

// Exists reports whether the file was there.
func (c Config) Exists() bool { return c.Type != schemas.Missing }

// Text is empty for a file that was not there.
func (c Config) Text() string { return string(c.Content) }

// Put gives the file this text, or deletes it if that is empty. A mode of 0 leaves the mode, and is 0644 for a new file.
func (c Config) Put(ctx context.Context, host Host, text string, mode schemas.Mode) error {
	switch {
	case text == "" && c.Exists():
		return Remove(ctx, host, c.Name, c.Name)
	case text == c.Text() && (mode == 0 || mode == c.Mode || text == ""):
		return nil
	case !c.Exists():
		dir := path.Dir(c.Name)
		if err := MustChange(ctx, host, "create "+dir, "umask 022; "+MakeDirsScript(dir)); err != nil {
			return err
		}
		mode = cmp.Or(mode, 0o644)
	}
	write := Write{Over: c.Entry, Content: strings.NewReader(text), Size: int64(len(text))}
	if mode != 0 {
		write.Mode = &mode
	}
	return about(c.Name, host.WriteFile(ctx, c.Name, write))
}

// PutConfig is ReadConfig and Put.
func PutConfig(ctx context.Context, host Host, name, text string, mode schemas.Mode) error {
	return EditConfig(ctx, host, name, func(string) string { return text }, mode)
}

// EditConfig is PutConfig with what edit makes of the present text.
func EditConfig(ctx context.Context, host Host, name string, edit func(text string) string, mode schemas.Mode) error {
	config, err := ReadConfig(ctx, host, name)
	if err != nil {
		return err
	}
	return config.Put(ctx, host, edit(config.Text()), mode)
}

// about names the file in a failure that is its own.
func about(name string, err error) error {
	if schemas.HasCode(err, schemas.CodePermission) || schemas.HasCode(err, schemas.CodeHost) {
		return About(name, err)
	}
	return err
}

// RequireRoot fails unless the job acts as root.
func RequireRoot(ctx context.Context, host Host, doing string) error {
	login, err := host.Login(ctx)
	if err == nil && login.UID != 0 {
		err = schemas.Failf(schemas.CodePermission, "cannot %s: permission denied", doing)
	}
	return err
}
