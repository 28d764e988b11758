package daemon

import (
	"context"
	"net"
	"os"
	"strings"
	"time"
)

// notifySystemd keeps the status line of systemctl status the same as /readyz, until ctx ends. Outside a unit it does nothing.
func (m *monitor) notifySystemd(ctx context.Context) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for sent := ""; ; {
		status := "ready"
		if err := m.check(ctx); err != nil {
			status = "not ready: " + strings.ReplaceAll(err.Error(), "\n", " ")
		}
		if status != sent && notify(socket, "STATUS="+status) == nil {
			sent = status
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func notify(socket, state string) error {
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Write([]byte(state))
	return err
}
