// Package differential sends the same seeded random programs to real HBase and to
// Minke. Its test needs the build tag "outside".
//
// Invariants:
//   - A program is a table and its operations, and follows from its seed alone.
//   - Answers are compared whole. A timestamp that a server chose is compared as the
//     number of the operation that it fell in, and an exception as its class.
//   - What HBase gets wrong is never sent, by the rules in defects_test.go.
package differential
