package main

import (
	"context"
	"fmt"
	"net"
	"strconv"
)

// classicPorts are the HTTP ports of the original EMCO, by the service that
// stands in for them.
var classicPorts = map[string][]int{
	"clm":       {9061},
	"dcm":       {9077},
	"ncm":       {9081},
	"ovnaction": {9051},
	"gac":       {9020},
	"dtc":       {9018},
	// After its own come sfc, sfcclient, hpa, ca-certs, policy, tac and workflowmgr.
	"orchestrator": {9015, 9055, 9057, 9091, 9036, 9060, 9064, 9095},
}

// listenREST opens every port of the REST API, or none.
func (o options) listenREST(ctx context.Context) ([]net.Listener, error) {
	if o.listen == "" {
		return nil, nil
	}
	first, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	listeners := []net.Listener{first}
	host, _, _ := net.SplitHostPort(o.listen)
	_, taken, _ := net.SplitHostPort(first.Addr().String())
	for _, service := range serviceNames {
		for _, port := range classicPorts[service] {
			if !o.classicPorts || !o.runs(service) || strconv.Itoa(port) == taken {
				continue
			}
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
			if err != nil {
				for _, open := range listeners {
					_ = open.Close() // nothing has been served
				}
				return nil, fmt.Errorf("--classic-ports: %w", err)
			}
			listeners = append(listeners, listener)
		}
	}
	return listeners, nil
}
