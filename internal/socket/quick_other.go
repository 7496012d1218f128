//go:build !linux || race

package socket

import "net"

// Quick returns its argument. Only Linux takes system calls directly, and the race detector
// must see them to know what a socket orders.
func Quick(conn net.Conn) net.Conn { return conn }

// WritePieces is pieces.WriteTo(conn).
func WritePieces(conn net.Conn, pieces *net.Buffers) error {
	_, err := pieces.WriteTo(conn)
	return err
}
