package memory

// Shares are the bytes into which a process's one memory setting is divided. What they leave
// is for the program itself, flushes, compactions and the garbage between two collections.
type Shares struct {
	// Cache includes the nonces that regions remember.
	Memstores, Cache int64
	// Calls is for large requests and replies on their way, and Scanners for those that are open.
	Calls, Scanners int64
}

// Divide returns the shares of a total. Those of calls and scanners have a floor, below which
// ordinary clients would be refused, and a ceiling, beyond which only a flood would gain.
func Divide(total int64) Shares {
	const program = 112 << 20
	percent := (total - min(program, total/16*7)) / 100
	return Shares{
		Memstores: 35 * percent, Cache: 42 * percent,
		Calls: min(max(7*percent, 16<<20), 384<<20), Scanners: min(max(3*percent, 24<<20), 256<<20),
	}
}
