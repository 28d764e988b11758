package inverse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
)

// Edit is all that changes in one file.
type Edit struct {
	// Private says that it brings private content. The file is then closed to all but its owner.
	Private bool

	file *file
	// splices that insert at one place keep their order.
	splices []udiff.Edit
}

// Path is the file's, from the root module.
func (e Edit) Path() string { return e.file.path }

// Edits lists them by path.
func (c *Comparison) Edits() []Edit {
	byFile, seen := map[*file]Edit{}, map[*splice]bool{}
	for _, d := range c.Differences {
		if len(d.splices) == 0 {
			continue
		}
		first := &d.splices[0]
		e := byFile[first.file]
		// The changes to one line share their splices, and several blocks may ask for the same content.
		if !seen[first] && (!first.file.isContent || e.splices == nil) {
			for _, s := range d.splices {
				if s.New != "," || !slices.Contains(e.splices, s.Edit) {
					e.splices = append(e.splices, s.Edit)
				}
			}
		}
		seen[first] = true
		byFile[first.file] = Edit{Private: e.Private || d.private, file: first.file, splices: e.splices}
	}
	return slices.SortedFunc(maps.Values(byFile), func(a, b Edit) int { return cmp.Compare(a.Path(), b.Path()) })
}

// Write makes all the edits or none. Undo takes them back.
func Write(edits []Edit) (undo func() error, err error) {
	texts := make([]string, len(edits))
	for i, e := range edits {
		if texts[i], err = udiff.Apply(e.file.text, e.splices); err == nil && !e.file.isContent {
			_, err = (&module.File{Path: e.Path(), Source: []byte(texts[i])}).Parse()
		}
		if err != nil {
			return nil, fmt.Errorf("the edit of %s is not sound: %w", e.Path(), err)
		}
	}
	var takeBack []func() error
	undo = func() (err error) {
		for _, step := range takeBack {
			err = errors.Join(err, step())
		}
		return err
	}
	for i, e := range edits {
		step, err := e.write(texts[i])
		if err != nil {
			return nil, errors.Join(err, undo())
		}
		takeBack = append(takeBack, step)
	}
	return undo, nil
}

// write closes the file before private content goes in, and opens it again only once that is out.
func (e Edit) write(text string) (undo func() error, err error) {
	reopen := func() error { return nil }
	if e.Private {
		info, err := os.Stat(e.Path())
		if err == nil {
			err = os.Chmod(e.Path(), info.Mode()&^0o077)
		}
		if err != nil {
			return nil, err
		}
		reopen = func() error { return os.Chmod(e.Path(), info.Mode()) }
	}
	if err := rewrite(e.Path(), e.file.text, text); err != nil {
		return nil, errors.Join(err, reopen())
	}
	return func() error {
		if err := rewrite(e.Path(), text, e.file.text); err != nil {
			return err
		}
		return reopen()
	}, nil
}

// rewrite writes in place, which keeps the owner, the mode and the links. It frees no space before
// all is written, so a full disk leaves room to put the old text back.
func rewrite(path, old, text string) error {
	switch now, err := os.ReadFile(path); {
	case err != nil:
		return err
	case string(now) != old:
		return fmt.Errorf("something else has changed %s meanwhile, so it stays as it is now", path)
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	put := func(text string) error {
		if _, err := f.WriteAt([]byte(text), 0); err != nil {
			return err
		}
		return f.Truncate(int64(len(text)))
	}
	if err = put(text); err != nil {
		err = errors.Join(err, put(old))
	}
	return errors.Join(err, f.Close())
}
