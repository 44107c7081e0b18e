package store

import (
	"errors"
	"fmt"
)

// An envelope is one byte of format version, one byte for the length of the
// key id, the key id and the payload. Later formats keep the first byte.
const (
	format     = 1
	headerSize = 2
)

// ErrNewerFormat marks data that only a later release can read.
var ErrNewerFormat = errors.New("written by a newer release of EMCO")

// Seal puts data in an envelope of the present format.
func Seal(data []byte) []byte {
	sealed := make([]byte, 0, headerSize+len(data))
	sealed = append(sealed, format, 0) // no key id: the payload is not encrypted
	return append(sealed, data...)
}

// Unseal returns the payload of an envelope. It shares memory with sealed.
func Unseal(sealed []byte) ([]byte, error) {
	if len(sealed) > 0 && sealed[0] > format {
		return nil, fmt.Errorf("%w: its format is %d, and this release reads format %d", ErrNewerFormat, sealed[0], format)
	}
	if len(sealed) < headerSize || sealed[0] == 0 || len(sealed) < headerSize+int(sealed[1]) {
		return nil, errors.New("damaged: it has no valid envelope")
	}
	if keyID := sealed[headerSize:][:sealed[1]]; len(keyID) > 0 {
		return nil, fmt.Errorf("%w: it is encrypted under key %q", ErrNewerFormat, keyID)
	}
	return sealed[headerSize:], nil
}
