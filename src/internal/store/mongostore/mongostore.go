// Package mongostore is the store's back end on MongoDB, standalone or replica
// set. It uses no transactions: every change that matters is one document.
package mongostore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"emco/src/internal/fault"
	"emco/src/internal/store"
)

const (
	defaultDatabase = "emco"
	// collectionPrefix lets the database be shared with an original EMCO.
	collectionPrefix = "emco_store_"

	// selectionTimeout is below callTimeout, so that an outage is reported
	// with its cause and not as a mere deadline.
	selectionTimeout = 3 * time.Second
	// indexTimeout allows for building an index that a restore left out.
	indexTimeout = time.Minute
	// closeTimeout is short, as closing only takes leave of the server.
	closeTimeout = time.Second
)

type backend struct {
	client                 *mongo.Client
	records, blobs, chunks *mongo.Collection
	numbers                *counter
}

// Open connects to the database that the URI names, "emco" by default, and
// creates its indexes. The URI cannot weaken the read and write concerns.
func Open(ctx context.Context, uri string) (store.Backend, error) {
	name, err := databaseName(uri)
	if err != nil {
		return nil, err
	}
	journal := true
	client, err := mongo.Connect(options.Client().
		SetAppName("emco").
		SetServerSelectionTimeout(selectionTimeout).
		SetConnectTimeout(callTimeout).
		ApplyURI(uri).
		SetReadPreference(readpref.Primary()).
		SetReadConcern(readconcern.Majority()).
		SetWriteConcern(&writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: &journal}))
	if err != nil {
		return nil, uriError(err)
	}
	db := client.Database(name)
	b := &backend{
		client:  client,
		records: db.Collection(collectionPrefix + "records"),
		blobs:   db.Collection(collectionPrefix + "blobs"),
		chunks:  db.Collection(collectionPrefix + "chunks"),
		numbers: &counter{collection: db.Collection(collectionPrefix + "counters")},
	}
	if err = b.Ping(ctx); err == nil {
		err = b.createIndexes(ctx)
	}
	if err != nil {
		_ = b.Close() // the first error says it all
		return nil, err
	}
	return b, nil
}

var errURI = fault.Invalid.Errorf("the MongoDB URI is not valid: expected " +
	"mongodb://[USER:PASSWORD@]HOST[:PORT][/DATABASE][?OPTIONS], with special characters percent-encoded")

// uriError drops the driver's text, which may quote a part of the password,
// unless it is about a file or a DNS record that the URI names.
func uriError(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("MongoDB: %w", file)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return fault.Unavailable.Errorf("MongoDB is unavailable: %w", dns)
	}
	return errURI
}

func databaseName(uri string) (string, error) {
	_, rest, _ := strings.Cut(uri, "://")
	rest, _, _ = strings.Cut(rest, "?")
	_, path, _ := strings.Cut(rest, "/")
	name, err := url.PathUnescape(path)
	// With a bare @ in the password, the driver would take its tail for a host.
	if err != nil || strings.Count(rest, "@") > 1 {
		return "", errURI
	}
	return cmp.Or(name, defaultDatabase), nil
}

func (b *backend) createIndexes(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, indexTimeout)
	defer cancel()
	for _, index := range []struct {
		collection *mongo.Collection
		keys       bson.D
		sparse     bool
	}{
		{collection: b.records, keys: ascending("collection", "position")},
		{collection: b.records, keys: ascending("refs")},
		{collection: b.blobs, keys: ascending("touched", "_id")},
		{collection: b.blobs, keys: ascending("upload"), sparse: true},
		{collection: b.chunks, keys: ascending("upload", "n")},
	} {
		model := mongo.IndexModel{Keys: index.keys, Options: options.Index().SetSparse(index.sparse)}
		if _, err := index.collection.Indexes().CreateOne(bounded, model); err != nil {
			return classify(ctx, err)
		}
	}
	return nil
}

func (b *backend) Ping(ctx context.Context) error {
	return call(ctx, func(ctx context.Context) error { return b.client.Ping(ctx, nil) })
}

func (b *backend) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := b.client.Disconnect(ctx); !errors.Is(err, mongo.ErrClientDisconnected) {
		return err
	}
	return nil
}

func ascending(fields ...string) bson.D {
	keys := make(bson.D, len(fields))
	for i, field := range fields {
		keys[i] = bson.E{Key: field, Value: 1}
	}
	return keys
}
