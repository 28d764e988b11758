package wire

import "slices"

// The headers of a job. They are a stored format.
const (
	// SignatureHeader is a MAC of the job, under the key that its session shares with the pool. It also ties the job's
	// boxes to the rest. Without it, whoever can read and submit jobs could have another's password sent to a host of their own.
	SignatureHeader = "Tfsystem-Signature"
	// LoginHeader is the public key of the job's submitter. One of the next two backs it.
	LoginHeader = "Tfsystem-Login"
	// ProofHeader is the pool key of the job's signature, a space, and the login's signature of a SessionStatement.
	ProofHeader = "Tfsystem-Proof"
	// WitnessHeader is a broker's signature of a WitnessStatement, on a job that came without a proof of its sender's.
	WitnessHeader = "Tfsystem-Witness"
)

// SessionStatement says that the jobs which a session's key signs are the signer's.
func SessionStatement(sessionKey string) []byte { return []byte("tfsystem session v1\n" + sessionKey) }

// WitnessStatement says that a job came over a connection with a login.
func WitnessStatement(login string, job []byte) []byte {
	return slices.Concat([]byte("tfsystem witness v1\n"+login+"\n"), job)
}
