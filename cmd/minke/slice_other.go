//go:build !linux

package main

// askForShortSlices does nothing: only Linux takes such advice.
func askForShortSlices() {}
