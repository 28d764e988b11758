package daemon

import (
	"context"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// notifySystemd keeps the status line of systemctl status the same as /readyz, until ctx ends. Outside a unit it does nothing.
func (d *Daemon) notifySystemd(ctx context.Context) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	checks := rate.NewLimiter(rate.Every(time.Second), 1)
	for sent := ""; checks.Wait(ctx) == nil; {
		status := "ready"
		if err := d.check(ctx); err != nil {
			status = "not ready: " + strings.ReplaceAll(err.Error(), "\n", " ")
		}
		if status != sent && notify(socket, "STATUS="+status) == nil {
			sent = status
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
