//go:build !linux

package memory

// adviseHuge does nothing: only Linux takes such advice.
func adviseHuge([]byte) {}
