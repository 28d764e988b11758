// Package broker has the two sides of a queue of jobs. With the packages beneath it, it is all that knows NATS.
//
// A Client publishes jobs to SYSTEM_JOBS and waits for their outcomes on SYSTEM_EVENTS. A Queue hands those jobs to
// a worker and records what the worker does. The two talk only through NATS. A Remote connects either side to a
// shared queue, whose nodes package server runs. Package embedded runs both sides and their server in one process.
// Package history reads the events of either.
package broker
