package document

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"emco/src/tools/emcoctl/internal/pack"
)

// upload returns the content of a file that d names, or the archive of a folder.
func (d Document) upload(a Attachment) ([]byte, error) {
	path, info, err := a.find()
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir():
		return os.ReadFile(path)
	case d.Anchor.Last() == apps:
		return pack.Chart(path, d.Object.Metadata.Name)
	case d.Anchor.Last() == profiles:
		return pack.Profile(path)
	}
	return nil, fmt.Errorf("%s is a folder, which only an app or an app profile can upload", path)
}

// find looks in the working directory first, as the original emcoctl does.
func (a Attachment) find() (string, fs.FileInfo, error) {
	places := []string{a.Path}
	beside := filepath.Join(a.Dir, strings.ReplaceAll(a.Path, `\`, "/"))
	if !filepath.IsAbs(a.Path) && beside != filepath.Clean(a.Path) {
		places = append(places, strings.ReplaceAll(a.Path, `\`, "/"), beside)
	}
	var first error
	for _, path := range places {
		info, err := os.Stat(path)
		if err == nil {
			return path, info, nil
		}
		if first == nil {
			first = fmt.Errorf("open %s: %w", path, errors.Unwrap(err))
		}
	}
	if len(places) > 1 {
		return "", nil, fmt.Errorf("%w; nor is it at %s", first, beside)
	}
	return "", nil, first
}
