// Package test checks Minke with real HBase, its clients and its tools. The tests
// need Java 17 and Maven:
//
//	go test -tags outside ./test/...
package test
