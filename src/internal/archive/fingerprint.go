package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Fingerprint returns a digest of the paths and contents of an archive's files.
// Packing the same files again gives the same, whatever their order, times,
// owners and modes. Its errors are those of Read.
func Fingerprint(data []byte) (string, error) {
	folder, err := Read(data)
	if err != nil {
		return "", err
	}
	var listing []byte
	for _, name := range folder.Names() {
		listing = fmt.Appendf(listing, "%q %x\n", name, sha256.Sum256(folder.Files[name]))
	}
	sum := sha256.Sum256(listing)
	return hex.EncodeToString(sum[:]), nil
}
