package resource

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"time"

	"emco/src/internal/fault"
	"emco/src/internal/store"
)

// Hooks are the parts of a kind's behaviour that need its service.
type Hooks[T Document] struct {
	// CheckFile judges an uploaded file.
	CheckFile func(ctx context.Context, file []byte) error
	// Source is set if the file may be fetched in place of an upload.
	Source *Source[T]
	// BeforeWrite may refuse a POST or PUT, or adjust its document. It runs
	// under the lock, and not for a PUT that changes nothing.
	BeforeWrite func(context.Context, Change[T]) error
	// BeforeDelete may refuse a DELETE. It runs under the lock, after all other
	// checks. An Unfinished error makes the request wait.
	BeforeDelete func(context.Context, store.Key) error
	// Query may answer a GET of the collection, with or without a trailing
	// slash. A nil reply gives the plain list.
	Query Handler
	// QueryItem may answer a GET of an item. A nil reply gives the document.
	QueryItem func(*Request, T) (*Reply, error)
}

// Change is a write that is about to happen.
type Change[T Document] struct {
	Parent, Key store.Key
	Old         *T // nil for a new item
	New         *T
}

// Serve gives a kind its five verbs.
func Serve[T Document](routes Routes, kind Kind[T], hooks Hooks[T]) {
	routes.api.nouns[kind.Path] = kind.Noun
	v := verbs[T]{api: routes.api, Kind: kind, Hooks: hooks, parent: parentPath(kind.Path)}
	collection := string(collectionPath(kind.Path))
	routes.handle(http.MethodPost, collection, v.parent, v.post)
	routes.handle(http.MethodGet, collection, v.parent, v.list)
	if hooks.Query != nil {
		routes.handle(http.MethodGet, collection+"/", v.parent, v.list)
	}
	routes.handle(http.MethodGet, kind.Path, kind.Path, v.get)
	routes.handle(http.MethodPut, kind.Path, kind.Path, v.put)
	routes.handle(http.MethodDelete, kind.Path, kind.Path, v.delete)
}

type verbs[T Document] struct {
	Kind[T]
	Hooks[T]
	api    *API
	parent string
}

func (v verbs[T]) get(r *Request) (*Reply, error) {
	item, err := v.Get(r.Context(), v.api.db, r.Key)
	if err != nil {
		return nil, err
	}
	if v.QueryItem != nil {
		if reply, err := v.QueryItem(r, item.Doc); reply != nil || err != nil {
			return reply, err
		}
	}
	return v.Reply(r, v.api.db, item)
}

func (v verbs[T]) list(r *Request) (*Reply, error) {
	if err := v.api.require(r.Context(), v.parent, r.Key); err != nil {
		return nil, err
	}
	if v.Query != nil {
		if reply, err := v.Query(r); reply != nil || err != nil {
			return reply, err
		}
	}
	docs, err := v.Docs(r.Context(), v.api.db, r.Key)
	if err != nil {
		return nil, err
	}
	return JSON(http.StatusOK, docs)
}

func (v verbs[T]) post(r *Request) (*Reply, error) {
	doc, file, err := v.read(r)
	if err != nil {
		return nil, err
	}
	key := v.Key(r.Key, v.identity(doc)...)
	err = v.write(r.Context(), key, &doc, file, func(exists bool) error {
		if exists {
			return fault.Conflict.Errorf("%s %q already exists", v.Noun, key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return JSON(http.StatusCreated, doc)
}

func (v verbs[T]) put(r *Request) (*Reply, error) {
	doc, file, err := v.read(r)
	if err != nil {
		return nil, err
	}
	if named := v.Key(keyAt(r.Key, v.parent), v.identity(doc)...); named != r.Key {
		kind := fault.Invalid
		if v.Put == PutExisting {
			kind = fault.Conflict
		}
		return nil, kind.Errorf("the body names %q, but the path is %q", named, r.Key)
	}
	status := http.StatusCreated
	err = v.write(r.Context(), r.Key, &doc, file, func(exists bool) error {
		if v.Put == PutExisting && !exists {
			return fault.NotFound.Errorf("%s %q not found", v.Noun, r.Key)
		}
		if v.Put == PutOK || (v.Put == PutByOutcome && exists) {
			status = http.StatusOK
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return JSON(status, doc)
}

func (v verbs[T]) delete(r *Request) (*Reply, error) {
	db := v.api.db
	return Empty(http.StatusNoContent, fault.Await(r.Context(), func() error {
		return db.Locked(r.Context(), []store.Key{r.Key}, func(ctx context.Context) error {
			item, err := v.Get(ctx, db, r.Key)
			if err != nil {
				return err
			}
			if err := v.api.requireUnused(ctx, v.Path, r.Key); err != nil {
				return err
			}
			if v.BeforeDelete != nil {
				if err := v.BeforeDelete(ctx, r.Key); err != nil {
					return err
				}
			}
			return db.Delete(ctx, r.Key, item.version)
		})
	}))
}

// read decodes and checks the document of a request, and its file if it has one.
func (v verbs[T]) read(r *Request) (doc T, file []byte, err error) {
	r.strict = v.Strict
	if v.Upload == nil {
		doc, err = Body[T](r)
	} else {
		doc, file, err = v.readUpload(r)
	}
	if err != nil {
		return doc, nil, err
	}
	var rules Rules
	if v.Validate != nil {
		v.Validate(&doc, &rules)
	}
	rules.metadata(doc.Meta())
	if err = rules.Err(); err == nil && file != nil && v.CheckFile != nil {
		err = v.CheckFile(r.Context(), file)
	}
	return doc, file, err
}

// admit returns the item that a write to key would replace, if its parent exists and allow agrees.
func (v verbs[T]) admit(ctx context.Context, key store.Key, allow func(exists bool) error) (item Item[T], exists bool, err error) {
	if err := v.api.require(ctx, v.parent, keyAt(key, v.parent)); err != nil {
		return item, false, err
	}
	if item, err = v.Get(ctx, v.api.db, key); err != nil && !fault.NotFound.Is(err) {
		return item, false, err
	}
	return item, err == nil, allow(err == nil)
}

// write stores doc under key, if allow agrees.
func (v verbs[T]) write(ctx context.Context, key store.Key, doc *T, file []byte, allow func(exists bool) error) (err error) {
	db, parent := v.api.db, keyAt(key, v.parent)
	if file == nil && v.Source != nil {
		if file, err = v.fetch(ctx, key, doc, allow); err != nil {
			return err
		}
	}
	var fileID store.BlobID
	if file != nil {
		fileID = db.ID(file)
	}
	locked := func(ctx context.Context) error {
		item, exists, err := v.admit(ctx, key, allow)
		if err != nil {
			return err
		}
		change := Change[T]{Parent: parent, Key: key, New: doc}
		if exists {
			if item.File == fileID && reflect.DeepEqual(item.Doc, *doc) {
				return nil
			}
			change.Old = &item.Doc
		} else {
			item.Created = time.Now().UTC()
		}
		if v.BeforeWrite != nil {
			if err := v.BeforeWrite(ctx, change); err != nil {
				return err
			}
		}
		item.Key, item.Doc, item.File = key, *doc, fileID
		return v.save(ctx, item, file)
	}
	return fault.Await(ctx, func() error { return db.Locked(ctx, []store.Key{key}, locked) })
}

func (v verbs[T]) save(ctx context.Context, item Item[T], file []byte) (err error) {
	db := v.api.db
	record := store.Record{Key: item.Key, Collection: v.Collection(keyAt(item.Key, v.parent)), Version: item.version}
	if record.Value, err = json.Marshal(item); err != nil {
		return err
	}
	if v.Refs != nil {
		record.Refs = v.Refs(item.Key, item.Doc)
	}
	if file != nil {
		if _, err := db.PutBlob(ctx, file); err != nil {
			return err
		}
		record.Blobs = []store.BlobID{item.File}
	}
	_, err = db.Save(ctx, record)
	return err
}
