package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const bellsPrefix = Prefix + "bells/"

// Ring lets all processes know that something has happened.
func (c *Client) Ring(ctx context.Context, bell string) error {
	_, err := c.commit(ctx, nil, clientv3.OpPut(bellsPrefix+bell, ""))
	return err
}

// Rings counts how often a bell has been rung.
func (c *Client) Rings(ctx context.Context, bell string) (int64, error) {
	response, err := c.get(ctx, bellsPrefix+bell)
	if err != nil || len(response.Kvs) == 0 {
		return 0, err
	}
	return response.Kvs[0].Version, nil
}
