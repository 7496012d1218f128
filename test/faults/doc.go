// Package faults tests a cluster of real processes, on real ZooKeeper and HDFS, while it
// is killed, paused and partitioned. docs/faults.md says how to run it.
//
// Invariants:
//   - Every attempt at a write is in the history. One that failed may take effect at any
//     later time, or never. An increment that is retried under a nonce is one attempt.
//   - A scan is a read of every row in its range, also of those that it did not return.
//   - A row's history that the checker cannot decide fails the test.
//   - The run has its own network, mount and process namespaces. It can reach no interface
//     of the machine, and the kernel removes all that it made when it ends, however it ends.
package faults
