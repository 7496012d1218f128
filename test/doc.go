// Package test checks Minke with real HBase, its clients and its tools. The tests
// need Java 17 and Maven:
//
//	go test -tags outside ./test/...
//
// With the flag -on-hbase the clients get real HBase in place of Minke, which tells a
// fault of Minke's from one of the test's:
//
//	go test -tags outside ./test -run TestHBaseShell -on-hbase
package test
