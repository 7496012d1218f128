// Package pb holds the messages of HBase's protocol that Minke serves or sends. They
// are declared in the folder minke; after changing one, run go generate here.
//
// Invariants:
//   - Every name, number, type, label and default is HBase's, own.proto apart. A
//     test under test/ checks them against the descriptors in HBase's jars.
//   - The proto package and file paths are Minke's own, so that a program can link
//     another set of HBase's messages, such as gohbase's, beside these.
//   - Conversions share byte slices with their argument, and write maps in key order.
package pb

//go:generate go run -C gen .
