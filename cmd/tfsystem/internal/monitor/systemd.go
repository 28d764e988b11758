package monitor

import (
	"context"
	"net"
	"os"
	"strings"
	"time"
)

// TellSystemd keeps the status line of systemctl status the same as /readyz, until ctx ends. Outside a unit it does nothing.
func (m *Monitor) TellSystemd(ctx context.Context) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for told := ""; ; {
		status := "ready"
		if err := m.check(ctx); err != nil {
			status = "not ready: " + strings.ReplaceAll(err.Error(), "\n", " ")
		}
		if status != told && notify(socket, "STATUS="+status) == nil {
			told = status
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
