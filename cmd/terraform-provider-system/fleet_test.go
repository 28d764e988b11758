package main

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

const deadHostsConfig = `
variable "content" { default = "first" }
variable "key_file" {}

provider "system" {
  sudo           = true
  ssh            = { user = "deploy", private_key_file = var.key_file, connect_timeout = "4s" }
  on_unreachable = "warn"
  inventory      = { for n in range(20) : "web${n}" => { address = "alive" } }
  groups         = { all = concat([for n in range(20) : "web${n}"], ["%s"]) }
}

resource "system_file" "first" {
  hosts   = ["@all"]
  path    = "/srv/first"
  content = var.content
}

resource "system_file" "second" {
  hosts   = ["@all"]
  path    = "/srv/second"
  content = system_file.first.content
}

output "silent" { value = length(system_file.second.fleet.unreachable) }
`

// TestDeadHosts has twenty names of one live host, and three hosts behind doors that never answer.
func TestDeadHosts(t *testing.T) {
	t.Parallel()
	w := scenario.NewWorkspace(t, scenario.Terraform)
	w.Host("alive", lab.Options{})
	var doors []*door
	var names []string
	for n := range 3 {
		d := newDoor(t, w.Host(fmt.Sprint("behind", n), lab.Options{}))
		doors, names = append(doors, d), append(names, d.Addr().String())
	}
	w.WriteFile("main.tf", fmt.Sprintf(deadHostsConfig, strings.Join(names, `", "`)))
	expectOneKnock := func(during string) {
		t.Helper()
		for _, d := range doors {
			if knocks := d.knocks.Swap(0); knocks != 1 {
				t.Errorf("%s dialled %s %d times", during, d.Addr(), knocks)
			}
		}
	}

	if applied := w.Apply(); !strings.Contains(applied.Stdout, "silent = 3") {
		t.Fatalf("the dead hosts are not in fleet.unreachable:\n%s", applied.Stdout)
	}
	expectOneKnock("the first apply")
	w.Apply("-var=content=second")
	expectOneKnock("a plan and its apply")
	if plan, changes := w.Plan("-var=content=second"); changes || strings.Count(plan.Stdout, "left as it is until it answers") > 3 {
		t.Fatalf("the plan is not empty, or names a host twice:\n%s", plan.Stdout)
	}

	for _, d := range doors {
		d.open.Store(true)
	}
	w.Apply("-var=content=second")
	for _, d := range doors {
		if content, err := d.host.ReadFile("/srv/second"); string(content) != "second" {
			t.Errorf("%s has not caught up: %q, %v", d.Addr(), content, err)
		}
	}
}

// door takes connections and says nothing, until it is open and leads to its host.
type door struct {
	net.Listener
	host   *lab.Host
	open   atomic.Bool
	knocks atomic.Int32
}

func newDoor(t *testing.T, host *lab.Host) *door {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	d := &door{Listener: listener, host: host}
	go func() {
		for outside, err := d.Accept(); err == nil; outside, err = d.Accept() {
			go d.answer(outside)
		}
	}()
	return d
}

func (d *door) answer(outside net.Conn) {
	defer outside.Close()
	d.knocks.Add(1)
	onward := io.Discard
	if d.open.Load() {
		inside, err := net.Dial("tcp", d.host.Endpoint())
		if err != nil {
			return
		}
		defer inside.Close()
		go func() { _, _ = io.Copy(outside, inside) }()
		onward = inside
	}
	_, _ = io.Copy(onward, outside)
}
