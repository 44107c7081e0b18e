package database

import (
	"context"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"emco/kud/process"
)

// Mongo is a standalone mongod without authentication.
type Mongo struct {
	server
	// URI has the form mongodb://127.0.0.1:PORT.
	URI string
}

// StartMongo starts mongod with its data and log under dir, and waits until it answers.
// The context bounds only the start.
func StartMongo(ctx context.Context, dir string) (*Mongo, error) {
	m := &Mongo{}
	if err := m.start(ctx, "mongod", dir, m.configure); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Mongo) configure(dataDir string) ([]string, process.Probe, error) {
	port, err := process.FreePort()
	if err != nil {
		return nil, nil, err
	}
	m.URI = "mongodb://" + process.Loopback(port)
	return []string{
		"--dbpath", dataDir,
		"--bind_ip", "127.0.0.1",
		"--port", strconv.Itoa(port),
		"--nounixsocket",
		"--wiredTigerCacheSizeGB", "0.25",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
	}, m.ping, nil
}

func (m *Mongo) ping(ctx context.Context) error {
	// The driver would go on dialling until the deadline, and delay the news that mongod has exited.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	client, err := mongo.Connect(options.Client().ApplyURI(m.URI).SetDirect(true))
	if err != nil {
		return err
	}
	defer func() { _ = client.Disconnect(ctx) }()
	return client.Ping(ctx, nil)
}
