package broker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"terraform.local/tfsystem/broker/internal/whole"
)

// nameFile holds the name by which the other nodes know the one that has the folder.
const nameFile = "name"

// checkFolder refuses streams of the other kind of broker. A cluster deletes those
// that it did not make, and a node that runs alone parts ways with the others.
func (c ServerConfig) checkFolder() error {
	wasNode := exists(filepath.Join(c.Dir, server.JetStreamStoreDir, server.DEFAULT_SYSTEM_ACCOUNT, "_js_", "_meta_"))
	switch {
	case c.clustered() && !wasNode && exists(streamDir(c.Dir, eventsStream)):
		return fmt.Errorf("%s holds a single broker's history, which a cluster would delete; give the node an empty folder, "+
			"and move the history with tfsystem history export and import", c.Dir)
	case !c.clustered() && wasNode:
		return fmt.Errorf("%s belongs to a node of a cluster; give it its --cluster-listen and --peers, or start a single broker on an empty folder", c.Dir)
	}
	return nil
}

// nodeName returns the name that was given, or else the folder's, or else first. Under a new one, the
// node would be a stranger to the cluster, which would have a copy less of everything.
func (c ServerConfig) nodeName(first string) (string, error) {
	path := filepath.Join(c.Dir, nameFile)
	stored, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	known := strings.TrimSpace(strings.TrimPrefix(string(stored), "\uFEFF"))
	name := cmp.Or(c.Name, known, first)
	if name == known {
		return name, nil
	}
	return name, whole.Write(path, []byte(name+"\n"))
}
