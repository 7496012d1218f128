//go:build outside

package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/hbasetest"
)

func TestHBaseShell(t *testing.T) {
	// Each command has a pattern for its output, in which runs of white space are one space.
	steps := []struct{ command, want string }{
		{`create 'pets', {NAME => 'f', VERSIONS => 3, DATA_BLOCK_ENCODING => 'FAST_DIFF'}, 'g', SPLITS => ['m']`, `Created table pets`},
		{`put 'pets', 'cat', 'f:sound', 'purr', 1000`, `^Took`},
		{`put 'pets', 'cat', 'f:sound', 'meow', 2000`, `^Took`},
		{`put 'pets', "whale\x00", 'g:sound', "song\xFF"`, `^Took`},
		{`get 'pets', 'cat'`, `^COLUMN CELL f:sound timestamp=\S+, value=meow 1 row`},
		{`list`, `^TABLE pets 1 row`},
		{`describe 'pets'`, `Table pets is ENABLED .*\{NAME => 'f',[^}]* VERSIONS => '3'.*\{NAME => 'g',.* 2 row`},
		{`describe 'pets'`, `\{NAME => 'f',[^}]* DATA_BLOCK_ENCODING => 'FAST_DIFF'`},
		{`flush 'pets'`, `^Took`},
		{`get 'pets', 'cat', {COLUMN => 'f', VERSIONS => 3}`, `value=meow f:sound timestamp=\S+, value=purr 1 row`},
		{`scan 'pets'`, `^ROW COLUMN\+CELL cat column=f:sound, \S+ value=meow whale\\x00 column=g:sound, \S+ value=song\\xFF 2 row`},
		{`scan 'pets', {REVERSED => true, LIMIT => 1}`, `^ROW COLUMN\+CELL whale.* 1 row`},
		{`scan 'pets', {FILTER => "ValueFilter(=, 'substring:EO')"}`, `^ROW COLUMN\+CELL cat .* 1 row`},
		{`incr 'pets', 'cat', 'g:lives', 9`, `COUNTER VALUE = 9`},
		{`deleteall 'pets', 'cat'`, `^Took`},
		{`count 'pets'`, `^1 row`},
		{`status`, `1 active master, 0 backup masters, 1 servers, 0 dead`},
		{`disable 'pets'`, `^Took`},
		{`describe 'pets'`, `Table pets is DISABLED`},
		{`drop 'pets'`, `^Took`},
		{`list`, `^TABLE 0 row`},
	}
	var script strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&script, "puts '<' + 'step>'; %s\n", step.command)
	}
	shell := hbasetest.HBaseCommand(t, startServer(t).Port, "shell", "-n", "-Dhbase.client.retries.number=7")
	shell.Stdin = strings.NewReader(script.String())
	outputs := strings.Split(hbasetest.Output(t, shell), "<step>")[1:]
	require.Len(t, outputs, len(steps))
	for i, step := range steps {
		require.Regexp(t, regexp.MustCompile(step.want), strings.Join(strings.Fields(outputs[i]), " "), step.command)
	}
}
