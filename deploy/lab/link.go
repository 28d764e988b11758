package lab

import (
	"context"
	"net"
	"time"
)

// SlowLink returns an endpoint that passes connections on to the host, late by half of roundTrip each way.
// It accepts them until ctx ends.
func (h *Host) SlowLink(ctx context.Context, roundTrip time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", h.Endpoint())
			if err != nil {
				near.Close()
				continue
			}
			go copyLate(near, far, roundTrip/2)
			go copyLate(far, near, roundTrip/2)
		}
	}()
	return listener.Addr().String(), nil
}

func copyLate(to, from net.Conn, delay time.Duration) {
	type parcel struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan parcel, 1024)
	defer close(inFlight)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
	}()
	for {
		buffer := make([]byte, 32<<10)
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		inFlight <- parcel{buffer[:n], time.Now().Add(delay)}
	}
}
