package archive

import (
	"maps"
	"slices"
	"strings"
)

// Folder is an unpacked archive, or a directory of one.
type Folder struct {
	// Files holds contents by clean, relative, slash-separated path.
	Files map[string][]byte
	dirs  []string // those with an entry of their own, which may be empty
}

// Names returns the paths of all files, sorted.
func (f Folder) Names() []string { return slices.Sorted(maps.Keys(f.Files)) }

// HasDir reports whether dir exists, by an entry of its own or by what is in it.
func (f Folder) HasDir(dir string) bool {
	if dir == "." || slices.Contains(f.dirs, dir) {
		return true
	}
	sub := f.Sub(dir)
	return len(sub.Files)+len(sub.dirs) > 0
}

// Sub returns what is under dir, with paths relative to it. Sub(".") is f.
func (f Folder) Sub(dir string) Folder {
	if dir == "." {
		return f
	}
	prefix := dir + "/"
	sub := Folder{Files: map[string][]byte{}}
	for name, data := range f.Files {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			sub.Files[rest] = data
		}
	}
	for _, name := range f.dirs {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			sub.dirs = append(sub.dirs, rest)
		}
	}
	return sub
}

// Roots says where a file that marks a root, such as Chart.yaml, lies: "." if
// it is in f itself, else each top directory that holds one, sorted.
func (f Folder) Roots(marker string) []string {
	if _, ok := f.Files[marker]; ok {
		return []string{"."}
	}
	var roots []string
	for _, name := range f.Names() {
		if top, rest, _ := strings.Cut(name, "/"); rest == marker {
			roots = append(roots, top)
		}
	}
	return roots
}
