package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"gorm.io/gorm"
)

// Backup copies the database at path, as it is at one commit, to a new file that is
// private to its user. Any process may have the database meanwhile, and is not held up.
func Backup(ctx context.Context, path, to string) error {
	if err := requireFile(path, "back it up with pg_dump"); err != nil {
		return err
	}
	taken := fmt.Errorf("%s exists, and a backup never overwrites: choose another name", to)
	if _, err := os.Lstat(to); err == nil {
		return taken
	}
	return withCopy(ctx, path, to, func(whole string, _ int) error {
		err := moveToNew(whole, to)
		if errors.Is(err, fs.ErrExist) {
			return taken
		}
		return err
	})
}

// Restore makes a copy of a backup the database at path, which no process may have.
// It moves a database that is there aside, and returns that one's new path.
func Restore(ctx context.Context, backup, path string) (aside string, err error) {
	if err := cmp.Or(requireFile(path, "fill it with pg_restore, or with `atelier copy`"), requireFile(backup, "name a backup's file")); err != nil {
		return "", err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := refuseFolder(path); err != nil {
		return "", err
	}
	err = withCopy(ctx, backup, path, func(whole string, format int) (err error) {
		if err := checkFormat(format); err != nil {
			return fmt.Errorf("backup %s: %w", backup, err)
		}
		lock := lockOf(path)
		if err := acquired(lock.TryLock()); err != nil {
			return fmt.Errorf("database %s: %w", path, err)
		}
		defer func() { err = errors.Join(err, lock.Unlock()) }()
		if aside, err = moveAside(path); err != nil {
			return err
		}
		return moveToNew(whole, path)
	})
	return aside, err
}

// moveAside takes the database's log along, which SQLite would otherwise play into the next file of that name.
func moveAside(path string) (aside string, _ error) {
	name := path + ".replaced-" + time.Now().UTC().Format("20060102-150405.000")
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		switch err := os.Rename(path+suffix, name+suffix); {
		case err == nil && suffix == "":
			aside = name
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return aside, err
		}
	}
	return aside, nil
}

// withCopy gives place a checked copy of a database, on disk under a passing name beside to.
func withCopy(ctx context.Context, from, to string, place func(whole string, format int) error) error {
	source, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	if _, err := os.Stat(source); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no database at %s: check the path", from)
	}
	var format int
	if err := look(ctx, source, func(db *gorm.DB) (err error) { format, err = formatOf(db); return err }); err != nil {
		if code, _ := resultCode(err); code == codeCorrupt {
			return fmt.Errorf("%s is damaged (%w): use an earlier backup", from, err)
		}
		return fmt.Errorf("%s cannot be read as an Atelier database (%w): check the path", from, err)
	}
	folder, err := filepath.Abs(filepath.Dir(to))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder, filepath.Base(to)+".partial-*")
	if err != nil {
		return err
	}
	defer func() { _, _ = os.Remove(file.Name()), os.Remove(file.Name()+"-journal") }() // only a failure leaves them
	if err := errors.Join(copyInto(ctx, source, file.Name()), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("copy %s to %s: %w", from, to, err)
	}
	if err := look(ctx, file.Name(), checkPages); err != nil {
		return fmt.Errorf("check the copy of %s: %w", from, err)
	}
	return place(file.Name(), format)
}

// copyInto writes a database, as it is at one commit, to a file that is new or empty.
func copyInto(ctx context.Context, from, to string) error {
	return look(ctx, from, func(db *gorm.DB) error { return db.Exec("VACUUM INTO ?", to).Error })
}

func checkPages(db *gorm.DB) error {
	var verdict string
	if err := db.Raw("PRAGMA quick_check(1)").Row().Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return fmt.Errorf("the database is damaged (%s): use an earlier backup", verdict)
}

// moveToNew claims the name first, since a rename alone replaces, and not every file system has links.
func moveToNew(from, to string) error {
	claim, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(claim.Close(), os.Rename(from, to)); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	folder, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
