// Package broker is all that knows NATS, and it knows no kind of job.
//
// A Client publishes jobs to SYSTEM_JOBS and waits for their outcomes on
// SYSTEM_EVENTS. A Queue hands those jobs to a worker and records what the
// worker does. The two talk only through NATS. Embedded runs the server for
// both inside this process, and a Log reads what it has stored. A shared
// queue is one or more Servers, which a Remote connects either side to.
package broker
