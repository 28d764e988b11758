// Package embedded runs a queue inside this process, with its history in a data_dir.
package embedded

import "terraform.local/tfsystem/broker"

// TEMPORARY: these stand for the code that is to move here.
type Broker = broker.Embedded

var (
	Open   = broker.OpenEmbedded
	Mirror = broker.Mirror
)
