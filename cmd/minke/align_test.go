package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/require"
)

func TestColumnsLineUpAsATabwriterHasThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got, want bytes.Buffer
	out, model := buffered(&got), tabwriter.NewWriter(&want, 0, 0, 2, ' ', 0)
	a := newAligner("A", "BB", "C")
	_, _ = fmt.Fprintln(model, "A\tBB\tC")
	for range 50 {
		for range random.IntN(20) {
			fields := make([]string, 3)
			for i := range fields {
				fields[i] = strings.Repeat("x", random.IntN(12))
				a.add(append(a.text, fields[i]...))
			}
			_, _ = fmt.Fprintln(model, strings.Join(fields, "\t"))
		}
		a.drain(out)
		require.NoError(t, model.Flush())
	}
	require.NoError(t, out.Flush())
	require.Equal(t, want.String(), got.String())
}
