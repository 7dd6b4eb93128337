package vfs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, folder FS, name, content string) File {
	t.Helper()
	f, err := folder.Create(name)
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	_, err = f.WriteAt([]byte(content), 0)
	check(t, errors.Join(err, f.Sync()))
	return f
}

func TestOpenFilesOutliveTheirNames(t *testing.T) {
	folder, err := Dir(filepath.Join(t.TempDir(), "new", "deeper"))
	check(t, err)
	files := map[string]File{}
	for _, name := range []string{"a", "b", "c"} {
		files[name] = create(t, folder, name, name)
	}
	check(t, errors.Join(folder.Rename("a", "b"), folder.Remove("c"), folder.SyncDir()))
	if names, err := folder.List(); !slices.Equal(names, []string{"b"}) {
		t.Errorf("got %v, %v", names, err)
	}
	for want, f := range files {
		got := make([]byte, 1)
		if _, err := f.ReadAt(got, 0); string(got) != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	if _, err := folder.Open("a"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestResizeGrowsAndShrinks(t *testing.T) {
	folder, err := Dir(t.TempDir())
	check(t, err)
	f := create(t, folder, "f", "content")
	for _, want := range []int64{1 << 20, 2 << 20, 3, 0} {
		check(t, f.Resize(want))
		if got, err := f.Size(); got != want {
			t.Errorf("got %d and %v, want %d", got, err, want)
		}
	}
	if free, err := folder.Free(); err != nil || free <= 0 {
		t.Errorf("%d bytes are free: %v", free, err)
	}
}

func TestReadersAndABrokerKeepEachOtherOut(t *testing.T) {
	path := t.TempDir()
	folder, err := Dir(path)
	check(t, err)
	reader := ReadOnly(path)
	if _, err := reader.Lock(); err != nil {
		t.Fatal(err)
	} else if _, err := reader.Create("f"); err == nil {
		t.Error("a reader made a file")
	} else if names, _ := reader.List(); len(names) > 0 {
		t.Errorf("a reader left %v", names)
	}
	for _, pair := range [][2]FS{{folder, folder}, {folder, reader}, {reader, folder}} {
		lock, err := pair[0].Lock()
		check(t, err)
		if _, err := pair[1].Lock(); !errors.Is(err, ErrLocked) {
			t.Errorf("%T, then %T: got %v", pair[0], pair[1], err)
		}
		check(t, lock.Close())
	}
}

func TestMakePrivateLeavesWhatIsNotOurs(t *testing.T) {
	for name, c := range map[string]struct {
		other      string
		mode, want os.FileMode
		warns      bool
	}{
		"a folder of its own":     {"", 0o777, 0o700, false},
		"a volume":                {"lost+found", 0o755, 0o700, false},
		"a shared folder":         {"notes", 0o755, 0o755, false},
		"one open to all":         {"notes", 0o777, 0o777, true},
		"one for temporary files": {"", 0o777 | os.ModeSticky, 0o777, false},
	} {
		path := t.TempDir()
		want := map[string]os.FileMode{"ours": 0o600, c.other: 0o644}
		want[""] = c.want
		for file := range want {
			if file != "" {
				check(t, errors.Join(os.WriteFile(filepath.Join(path, file), nil, 0o600), os.Chmod(filepath.Join(path, file), 0o644)))
			}
		}
		check(t, os.Chmod(path, c.mode))
		err := MakePrivate(path, func(name string) bool { return name == "ours" })
		if runtime.GOOS == "windows" { // which has no modes
			check(t, err)
			continue
		} else if (err != nil) != c.warns {
			t.Errorf("%s: got %v", name, err)
		}
		for file, mode := range want {
			info, err := os.Stat(filepath.Join(path, file))
			if check(t, err); info.Mode().Perm() != mode {
				t.Errorf("%s: %q has mode %v, want %v", name, file, info.Mode(), mode)
			}
		}
	}
}
