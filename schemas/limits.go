package schemas

// Input past one of these limits is refused with an error that names it.
const (
	MaxInlineContent = 16 << 20
	MaxSource        = 16 << 30
	MaxEditedFile    = 64 << 20
	// MaxTreeEntries bounds a tree or an archive, whose files may add up to MaxSource.
	MaxTreeEntries = 100_000
	// MaxOutput is kept of each stream of a command; the rest is dropped.
	MaxOutput   = 4 << 20
	MaxHosts    = 100_000
	MaxHostName = 255
	MaxPath     = 4095
	MaxFileName = 255
	// MaxArgument is Linux's bound on one argument or environment variable.
	MaxArgument = 128<<10 - 1
	// MaxID is the largest user or group id; the next one means "no change" to chown.
	MaxID = 1<<32 - 2
)
