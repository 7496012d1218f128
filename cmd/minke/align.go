package main

import "bufio"

// An aligner lines up columns of ASCII as text/tabwriter would, which takes several times
// as long over a cell as the server does.
type aligner struct {
	// text has the fields of the lines that are held back, and ends says where each ends.
	text []byte
	ends []int
	// widths has an entry for each column.
	widths []int
}

func newAligner(header ...string) *aligner {
	a := &aligner{widths: make([]int, len(header))}
	for _, name := range header {
		a.add(append(a.text, name...))
	}
	return a
}

// add takes a.text with the next field appended.
func (a *aligner) add(text []byte) {
	width := &a.widths[len(a.ends)%len(a.widths)]
	*width = max(*width, len(text)-len(a.text))
	a.text, a.ends = text, append(a.ends, len(text))
}

// size counts the bytes that are held back, with one for each gap.
func (a *aligner) size() int { return len(a.text) + len(a.ends) }

// drain writes the lines so far. An error stays with out.
func (a *aligner) drain(out *bufio.Writer) {
	const gap = 2
	last := len(a.widths) - 1
	for start, ends := 0, a.ends; len(ends) > 0; ends = ends[last+1:] {
		line := out.AvailableBuffer()
		for column, end := range ends[:last] {
			line = append(line, a.text[start:end]...)
			for range a.widths[column] + gap - (end - start) {
				line = append(line, ' ')
			}
			start = end
		}
		_, _ = out.Write(append(append(line, a.text[start:ends[last]]...), '\n'))
		start = ends[last]
	}
	a.text, a.ends = a.text[:0], a.ends[:0]
	clear(a.widths)
}
