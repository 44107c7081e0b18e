package compare

import (
	"bytes"

	"emco/src/internal/archive"
	"emco/src/internal/textfile"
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
