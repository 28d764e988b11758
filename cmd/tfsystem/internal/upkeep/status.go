package upkeep

import (
	"cmp"
	"fmt"

	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

// PrintStatus lists the nodes, and then the faults.
func PrintStatus(status server.Status, asJSON bool, out *output.Console) error {
	err := out.List(asJSON, "No copy of a stream was found.", func(table *output.Table) (err error) {
		table.Header = []string{"NODE", "STATE", "COPIES"}
		for _, node := range status.Nodes {
			err = cmp.Or(err, table.Add(node, []string{node.Name, string(node.State), fmt.Sprintf("%d of %d current", node.Current, node.Streams)}))
		}
		return err
	})
	out.Note(status.Faults...)
	if len(status.Faults) == 0 && !asJSON {
		out.Line("Every stream has all its copies.")
	}
	return err
}
