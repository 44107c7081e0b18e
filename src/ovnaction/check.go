package ovnaction

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"emco/src/internal/fault"
	"emco/src/internal/revision"
	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/internal/workload"
)

// defaultNetwork is the CNI's own, which ncm never knows.
const defaultNetwork = "ovn4nfvk8s-default-nw"

// Check implements plugin.Check. It judges the interfaces of all workloads, also
// those that a chart's own annotations give, and claims their static addresses.
func (s *Service) Check(ctx context.Context, draft *revision.Draft) error {
	c := checker{draft: draft, interfaces: map[*revision.Object][]workload.Interface{}, claimed: map[store.Key]claim{}}
	for _, share := range draft.Clusters {
		var networks map[string]workload.Network
		for _, o := range share.Objects {
			interfaces, err := c.interfacesOf(ctx, o, share.Objects)
			if err == nil && len(interfaces) > 0 && networks == nil {
				networks, err = s.networks.Networks(ctx, share.Cluster)
			}
			if err != nil {
				return err
			}
			for _, device := range interfaces {
				if err := c.attach(ctx, claim{share.Cluster, holderOf(o, device)}, device, networks); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

type checker struct {
	draft      *revision.Draft
	interfaces map[*revision.Object][]workload.Interface
	claimed    map[store.Key]claim
}

type claim struct {
	cluster tree.Cluster
	by      revision.Holder
}

func holderOf(o *revision.Object, device workload.Interface) revision.Holder {
	holder := revision.Holder{App: o.App, Kind: o.Manifest.GetKind(), Name: o.Manifest.GetName(), Interface: device.Device}
	if !device.Multus {
		holder.Intent = o.Intents[device.Device]
	}
	return holder
}

// interfacesOf returns an object's interfaces, after the checks that hold on
// every cluster alike.
func (c *checker) interfacesOf(ctx context.Context, o *revision.Object, neighbours []*revision.Object) ([]workload.Interface, error) {
	if interfaces, checked := c.interfaces[o]; checked {
		return interfaces, nil
	}
	networking, _ := c.draft.Networking(o) // sealing warns of a malformed annotation
	c.interfaces[o] = networking.Interfaces
	devices := map[string]workload.Interface{}
	for _, device := range networking.Interfaces {
		// An attachment definition of ncm plugs the ovn4nfv entry of its network.
		other, taken := devices[device.Device]
		if taken && device.Device != "" && (other.Multus == device.Multus || other.Network != device.Network) {
			return nil, fault.Invalid.Errorf("%s: the device %s is on both %s and %s: give one of them another name",
				holderOf(o, other), device.Device, other.Network, device.Network)
		}
		devices[device.Device] = device
	}
	static := slices.IndexFunc(networking.Interfaces, func(i workload.Interface) bool { return len(i.Static) > 0 })
	if static < 0 {
		return networking.Interfaces, nil
	}
	return networking.Interfaces, checkSinglePod(ctx, o, holderOf(o, networking.Interfaces[static]), neighbours)
}

// checkSinglePod judges a workload with a static address, which only one pod can have.
func checkSinglePod(ctx context.Context, o *revision.Object, holder revision.Holder, neighbours []*revision.Object) error {
	template, _ := workload.TemplateOf(o.Manifest)
	if n := template.Replicas(); n > 1 {
		return fault.Invalid.Errorf("%s has a static address, which only one of its %d replicas could get: run one replica, or leave the address out", holder, n)
	}
	if n := template.Completions(); n > 1 {
		return fault.Invalid.Errorf("%s has a static address, which its first pod would keep from the rest of its %d completions: ask for one, or leave the address out", holder, n)
	}
	restartPolicy, _, _ := unstructured.NestedString(template.Content(), "spec", "restartPolicy")
	switch o.Manifest.GroupVersionKind().GroupKind() {
	case workload.DaemonSet:
		fault.Warn(ctx, "%s has a static address, so its pod can start on only one node", holder)
	case workload.CronJob:
		fault.Warn(ctx, "%s has a static address, so its runs will not overlap and none is kept once finished", holder)
	case workload.Job:
		if restartPolicy == "Never" {
			fault.Warn(ctx, "%s has a static address, which a failed pod keeps from its retry: use restartPolicy OnFailure", holder)
		}
	}
	for _, other := range neighbours {
		target, _, _ := unstructured.NestedStringMap(other.Manifest.Object, "spec", "scaleTargetRef")
		most, _, _ := unstructured.NestedInt64(other.Manifest.Object, "spec", "maxReplicas")
		if target["kind"] == holder.Kind && target["name"] == holder.Name && most > 1 {
			fault.Warn(ctx, "%s has a static address, so the replicas that %s adds cannot start", holder, other)
		}
	}
	return nil
}

// attach judges one interface on one cluster, and claims its addresses.
func (c *checker) attach(ctx context.Context, who claim, device workload.Interface, networks map[string]workload.Network) error {
	network, known := networks[device.Network]
	switch {
	case known && !network.Applied:
		fault.Warn(ctx, "%s is on the network %s, which is not applied on cluster %s: its pod waits until it is", who.by, device.Network, who.cluster)
	case !known && !device.Multus && device.Network != defaultNetwork:
		fault.Warn(ctx, "%s is on the network %s, which ncm does not know on cluster %s: its pod waits unless that exists there", who.by, device.Network, who.cluster)
	}
	for _, value := range device.Static {
		address := workload.Address{Network: device.Network, Value: value}
		subnet, err := subnetOf(ctx, address, network)
		if err != nil {
			return fault.Invalid.Errorf("%s: on cluster %s, %w", who.by, who.cluster, err)
		}
		key := who.cluster.Key().Child("addresses", address.Network, value)
		if first, taken := c.claim(revision.Hold{Key: key, Address: address}, who); taken && !sameDevice(first.by, who.by) {
			return fault.Conflict.Errorf("%s asks for %s of cluster %s, which is held by %s: give one of them another address",
				who.by, address, who.cluster, first.by)
		}
		if network.VLAN == "" || !subnet.IsValid() {
			continue
		}
		key = store.Key("/vlans").Child(network.VLAN, subnet.String(), value)
		if first, taken := c.claim(revision.Hold{Key: key, Address: address, Advisory: true}, who); taken && first.cluster != who.cluster {
			fault.Warn(ctx, "%s has %s on the clusters %s and %s, whose networks share VLAN %s and the subnet %s: if they share a wire, give one another address in the interface's spec.clusters",
				who.by, value, first.cluster, who.cluster, network.VLAN, subnet)
		}
	}
	return nil
}

// sameDevice is true of one interface that both annotations speak of.
func sameDevice(a, b revision.Holder) bool {
	a.Intent, b.Intent = "", ""
	return a == b && a.Interface != ""
}

// claim adds a hold to the draft, unless it has it already.
func (c *checker) claim(hold revision.Hold, who claim) (first claim, taken bool) {
	if first, taken = c.claimed[hold.Key]; !taken {
		hold.By, c.claimed[hold.Key] = who.by, who
		c.draft.Holds = append(c.draft.Holds, hold)
	}
	return first, taken
}

// subnetOf returns the subnet that a host may have an IP address in. There is
// none for a MAC address, or where the network's subnets are not known.
func subnetOf(ctx context.Context, address workload.Address, network workload.Network) (netip.Prefix, error) {
	ip, err := netip.ParseAddr(address.Value)
	if err != nil || len(network.Subnets) == 0 {
		return netip.Prefix{}, nil
	}
	family := slices.DeleteFunc(slices.Clone(network.Subnets), func(s workload.Subnet) bool { return s.Prefix.Addr().Is4() != ip.Is4() })
	i := slices.IndexFunc(family, func(s workload.Subnet) bool { return s.Prefix.Contains(ip) })
	if i < 0 {
		return netip.Prefix{}, fmt.Errorf("%s is outside the network's subnet: choose an address in %s", address, slices.Concat(family, network.Subnets)[0].Prefix)
	}
	subnet := family[i]
	if ip == subnet.Gateway {
		return subnet.Prefix, fmt.Errorf("%s is the network's gateway: choose another address in %s", address, subnet.Prefix)
	}
	broadcast := ip.Is4() && !subnet.Prefix.Contains(ip.Next())
	if (ip == subnet.Prefix.Addr() || broadcast) && subnet.Prefix.Bits() < ip.BitLen()-1 {
		return subnet.Prefix, fmt.Errorf("%s is the subnet's own or broadcast address: choose another in %s", address, subnet.Prefix)
	}
	if i > 0 {
		fault.Warn(ctx, "%s is not in the network's first subnet, the only one that ovn4nfv uses", address)
	}
	return subnet.Prefix, nil
}
