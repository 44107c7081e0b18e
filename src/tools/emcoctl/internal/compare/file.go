package compare

import (
	"bytes"
	"fmt"
	"slices"

	"emco/src/internal/archive"
	"emco/src/internal/textfile"
	"emco/src/tools/emcoctl/internal/client"
)

// SameFile reports whether two uploads have the same content: archives however
// they were packed, and texts however they were saved.
func SameFile(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	if first, err := archive.Fingerprint(a); err == nil {
		second, err := archive.Fingerprint(b)
		return err == nil && first == second
	}
	first, errFirst := textfile.Decode(a)
	second, errSecond := textfile.Decode(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(plain(first), plain(second))
}

func plain(text []byte) []byte {
	return bytes.TrimRight(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), "\n")
}

// NamedFiles returns a line for each file of a customization that differs. Every
// byte counts, as it may go into a Secret, and so does the order of patches.
func NamedFiles(sent, stored []client.File) (differences []string) {
	names := func(files []client.File) (list []string) {
		for _, file := range files {
			list = append(list, file.Name)
		}
		return list
	}
	if want, have := names(sent), names(stored); !slices.Equal(want, have) {
		return []string{fmt.Sprintf("files: %q in the file, %q on the server", want, have)}
	}
	for i, file := range sent {
		if !bytes.Equal(file.Content, stored[i].Content) {
			differences = append(differences, fmt.Sprintf("files: the contents of %q differ", file.Name))
		}
	}
	return differences
}
