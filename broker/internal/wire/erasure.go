package wire

import (
	"strings"

	"terraform.local/tfsystem/schemas"
)

// A stream cannot change a message. So the stand-in for an erased event comes at its end, under the event's subject.
const (
	// PlaceHeader has the sequence of the event that a stand-in has replaced.
	PlaceHeader = "Tfsystem-Place"
	// StandInsPrefix has a copy of each stand-in, for readers to find before they come to its place. No Token is like its last part.
	StandInsPrefix = EventsPrefix + "%erased."
)

// StandInSubject turns the subject of an event, or an EventFilter, into that of its copy.
func StandInSubject(subject string) string {
	return StandInsPrefix + strings.TrimPrefix(subject, EventsPrefix)
}

// ScrubSubject is where a node takes requests to clear its disk of deleted messages.
func ScrubSubject(node string) string { return "system.scrub." + Token(node) }

// SessionToken reads the subject of an event, or an EventFilter.
func SessionToken(subject string) string {
	return LastToken(subject[:max(0, strings.LastIndexByte(subject, '.'))])
}

// TransitOwner stands for a session in the names of its objects.
func TransitOwner(sessionToken string) string { return schemas.Digest([]byte(sessionToken))[:14] }

// NewTransitName names an object in transit, so that an erase can tell whose it is.
func NewTransitName(session string) string { return TransitOwner(Token(session)) + "-" + NewID() }

// OwnerOfTransit is empty for an object of release 0.1.0.
func OwnerOfTransit(object string) string {
	if owner, _, named := strings.Cut(object, "-"); named {
		return owner
	}
	return ""
}
