package ovnaction

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"emco/src/internal/workload"
)

// attachment is the one Multus attachment that plugs all ovn4nfv interfaces.
// The cluster's operator installs it.
var attachment = workload.MultusEntry{Network: workload.NodusAttachment, Namespace: "default"}

// mergeNodus adds interfaces to the chart's ovn4nfv annotation. One with the
// network and device of an entry there takes that entry's place.
func mergeNodus(chart string, interfaces []frozenInterface) (string, error) {
	entries, err := workload.ParseNodus(chart)
	if err != nil {
		return "", err
	}
	for _, i := range interfaces {
		n := slices.IndexFunc(entries, func(e workload.NodusEntry) bool { return e.Network == i.Network && e.Interface == i.Device })
		if n < 0 {
			n, entries = len(entries), append(entries, workload.NodusEntry{Interface: i.Device, Network: i.Network})
		}
		entries[n].DefaultGateway, entries[n].IP, entries[n].MAC = &i.DefaultGateway, &i.IP, &i.MAC
	}

	annotation := struct {
		Type      string            `json:"type"`
		Interface []json.RawMessage `json:"interface"`
	}{Type: "ovn4nfv"}
	var ip, mac, gateway, route string
	for _, e := range entries {
		e.IP, e.MAC, e.Gateway = spell(e.IP, &ip), spell(e.MAC, &mac), spell(e.Gateway, &gateway)
		if e.DefaultGateway == nil && route == "true" {
			e.DefaultGateway = new("false")
		}
		e.DefaultGateway = spell(e.DefaultGateway, &route)
		raw, err := overlay(e.Raw, e, "interface", "name", "defaultGateway", "ipAddress", "macAddress", "gwipaddress")
		if err != nil {
			return "", err
		}
		annotation.Interface = append(annotation.Interface, raw)
	}
	value, err := json.Marshal(annotation)
	return string(value), err
}

// spell decides how a key is written, given its value in the entry before. The
// CNI carries an omitted key over from there, so that takes an explicit "".
func spell(value, previous *string) *string {
	inherits := *previous != ""
	if *previous = ""; value != nil {
		*previous = *value
	}
	if *previous == "" && !inherits {
		return nil
	}
	return new(*previous)
}

// mergeMultus adds the attachment to the chart's Multus annotation. namespace is
// the pod template's own, if it states one.
func mergeMultus(chart, namespace string) (string, error) {
	entries, err := workload.ParseMultus(chart)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(entries, func(e workload.MultusEntry) bool { return e.Network == attachment.Network }) {
		entries = append(entries, attachment)
	}
	raws := make([]json.RawMessage, len(entries))
	for i, e := range entries {
		if e.Namespace == "" {
			e.Namespace = namespace
		}
		if raws[i], err = overlay(e.Raw, e, "name", "namespace", "interface", "ips", "mac"); err != nil {
			return "", err
		}
	}
	value, err := json.Marshal(raws)
	return string(value), err
}

// overlay writes entry, followed by the keys of the chart's own entry that are
// not among the known ones.
func overlay[E workload.NodusEntry | workload.MultusEntry](chart json.RawMessage, entry E, known ...string) (json.RawMessage, error) {
	ours, err := json.Marshal(entry)
	if err != nil || chart == nil {
		return ours, err
	}
	var others map[string]json.RawMessage
	if err := json.Unmarshal(chart, &others); err != nil {
		return nil, err
	}
	maps.DeleteFunc(others, func(key string, _ json.RawMessage) bool {
		return slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, key) })
	})
	if len(others) == 0 {
		return ours, nil
	}
	theirs, err := json.Marshal(others)
	if err != nil {
		return nil, err
	}
	return slices.Concat(ours[:len(ours)-1], []byte{','}, theirs[1:]), nil
}
