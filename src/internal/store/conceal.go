package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
)

// Cipher returns a cipher for a purpose, under a key that only this database has.
// It is for what is kept elsewhere, and must be as safe as the database is.
func (s *Store) Cipher(purpose string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, s.database.BlobKey, nil, purpose, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
