package main

import (
	"context"
	"errors"
	"time"

	"terraform.local/tfsystem/deploy/lab/cluster"
)

// victims has one of each, and a fault strikes those that its name says.
type victims struct {
	*site
	trial  *trial
	worker *cluster.Process
	node   *cluster.Node
	host   *host
}

// A fault is some harm and its repair. Its name is a template for the victims' names.
type fault struct {
	name       string
	harm, heal step
}

type step func(context.Context, victims) error

var (
	killWorker = &fault{"kill WORKER", sure(func(v victims) { v.worker.Kill() }), restartWorker}
	// The worker ends by itself, having handed over its hosts.
	drainWorker = &fault{"drain WORKER", sure(func(v victims) { v.worker.Drain() }), restartWorker}
	pauseWorker = &fault{"pause WORKER", sure(func(v victims) { v.worker.Pause() }), sure(wakeOutOfTouch)}

	cutFromBroker  = onLinks("cut WORKER from the broker", cluster.Cut, victims.toBroker)
	holeToBroker   = onLinks("black-hole WORKER's links to the broker", cluster.BlackHole, victims.toBroker)
	cutFromHosts   = onLinks("cut WORKER from the hosts", cluster.Cut, victims.toHosts)
	holeToHosts    = onLinks("black-hole WORKER's links to the hosts", cluster.BlackHole, victims.toHosts)
	isolateWorker  = onLinks("black-hole all of WORKER's links", cluster.BlackHole, victims.toBroker, victims.toHosts)
	cutFromPeers   = onLinks("cut NODE from its peers", cluster.Cut, victims.toPeers)
	holeToPeers    = onLinks("black-hole NODE's links to its peers", cluster.BlackHole, victims.toPeers)
	holeForEngines = onLinks("black-hole Terraform's links to NODE", cluster.BlackHole, victims.fromEngines)

	killNode  = &fault{"kill NODE", sure(func(v victims) { v.node.Kill() }), fallible(func(v victims) error { return v.node.Start() })}
	pauseNode = &fault{"pause NODE", sure(func(v victims) { v.node.Pause() }), sure(func(v victims) { v.node.Resume() })}
	killNodes = &fault{"kill all nodes", sure(killAllNodes), fallible(restartAllNodes)}

	restartSSHD = &fault{
		"restart HOST's sshd",
		fallible(func(v victims) error { return v.host.StopSSHD() }), fallible(func(v victims) error { return v.host.StartSSHD() }),
	}
)

func sure(do func(victims)) step {
	return func(_ context.Context, v victims) error {
		do(v)
		return nil
	}
}

func fallible(do func(victims) error) step {
	return func(_ context.Context, v victims) error { return do(v) }
}

func restartWorker(_ context.Context, v victims) error { return v.worker.Start() }

// wakeOutOfTouch gives a worker time to act on what it believed before its pause, with only the hosts to stop it.
func wakeOutOfTouch(v victims) {
	v.toBroker(cluster.BlackHole)
	v.worker.Resume()
	time.Sleep(2 * time.Second)
	v.toBroker(cluster.Up)
}

func killAllNodes(v victims) {
	for _, node := range v.Nodes {
		node.Kill()
	}
}

func restartAllNodes(v victims) (err error) {
	for _, node := range v.Nodes {
		err = errors.Join(err, node.Start())
	}
	return err
}

func onLinks(name string, broken cluster.State, links ...func(victims, cluster.State)) *fault {
	set := func(state cluster.State) step {
		return sure(func(v victims) {
			for _, link := range links {
				link(v, state)
			}
		})
	}
	return &fault{name, set(broken), set(cluster.Up)}
}

func (v victims) toBroker(state cluster.State) {
	for _, node := range v.Nodes {
		node.Clients.Set(v.worker, state)
	}
}

func (v victims) toHosts(state cluster.State) {
	for _, h := range v.allHosts() {
		h.relay.Set(v.worker, state)
	}
}

func (v victims) toPeers(state cluster.State) {
	for _, peer := range v.Nodes {
		peer.Peers.Set(v.node.Process, state)
		v.node.Peers.Set(peer.Process, state)
	}
}

func (v victims) fromEngines(state cluster.State) { v.node.Clients.Set(nil, state) }
