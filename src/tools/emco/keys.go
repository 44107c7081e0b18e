package main

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"

	"emco/src/internal/keyring"
	"emco/src/internal/store"
)

// keyPath is empty for MongoDB without --key-file.
func (d databases) keyPath() string {
	if d.keyFile != "" || d.mongoURI != "" {
		return d.keyFile
	}
	return filepath.Join(d.dataDir, "keys")
}

// loadKeys returns nil if no key file is given and the default one is absent.
func (d databases) loadKeys() (*keyring.Ring, error) {
	if d.keyPath() == "" {
		return nil, nil
	}
	keys, err := keyring.Load(d.keyPath())
	if d.keyFile == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return keys, err
}

// ensureKeys makes the default key file if it is absent. That is right only for
// a database that is not encrypted yet.
func (d databases) ensureKeys() (*keyring.Ring, error) {
	if keys, err := d.loadKeys(); keys != nil || err != nil || d.keyPath() == "" {
		return keys, err
	}
	if _, err := keyring.Add(d.keyPath()); err != nil {
		return nil, err
	}
	slog.Info("made a key file; keep a copy, as neither the store nor a backup can be read without it", "path", d.keyPath())
	return d.loadKeys()
}

// openToServe opens the store, and turns encryption on if there can be a key.
func (d databases) openToServe(ctx context.Context, backend store.Backend) (*store.Store, error) {
	used, writing, err := store.Inspect(ctx, backend)
	if err != nil {
		return nil, err
	}
	load := d.ensureKeys
	if writing != "" {
		load = d.loadKeys
	}
	keys, err := load()
	if err != nil {
		return nil, err
	}
	s, err := store.OpenWithKeys(ctx, backend, keys)
	switch {
	case err != nil:
		return nil, err
	case keys == nil:
		slog.Warn("the store is not encrypted, kubeconfigs and private keys included: give --key-file")
	case used && writing == "":
		slog.Warn("writes are encrypted from now on; emco key rotate encrypts what is stored already")
		err = s.UseKey(ctx, keys.Newest().ID)
	}
	return s, err
}
