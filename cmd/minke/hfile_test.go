package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
)

func runHFileCommand(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	cmd := hfileCommand()
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func saveHFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// sampleHFile has a block for each of its two rows.
func sampleHFile(t *testing.T, f hfile.Format) []byte {
	var data bytes.Buffer
	w := hfile.NewWriter(&data, hfile.WriterOptions{BlockSize: 1, Bloom: true, Format: f, Table: "pets"})
	require.NoError(t, w.Append(cell.Append(nil, []byte("a\x00"), []byte("f"), []byte("q"), 7, cell.Put, []byte("v \\\n\xFF")), 3))
	require.NoError(t, w.Append(cell.Append(nil, []byte("second"), []byte("f"), nil, 9, cell.DeleteFamily, nil), 4))
	_, err := w.Finish()
	require.NoError(t, err)
	return data.Bytes()
}

const sampleHFileLine = `a\x00/f:q/7/Put v \x5C\x0A\xFF` + "\n"

func TestHFileDumpAndInfo(t *testing.T) {
	path := saveHFile(t, sampleHFile(t, hfile.Format{Compression: hfile.Snappy, Encoding: hfile.FastDiff}))
	out, err := runHFileCommand(t, "dump", path)
	require.NoError(t, err)
	require.Equal(t, sampleHFileLine+"second/f:/9/DeleteFamily \n", out)

	out, err = runHFileCommand(t, "dump", "--json", path)
	require.NoError(t, err)
	require.Contains(t, out, `{"row":"second","family":"f","qualifier":"","timestamp":9,"type":"DeleteFamily","value":""}`)

	out, err = runHFileCommand(t, "info", path)
	require.NoError(t, err)
	require.Regexp(t, `(?m)^encoding +FAST_DIFF$`, out)
	require.Regexp(t, `(?m)^max_timestamp +9$`, out)
	require.NotContains(t, out, "region")

	out, err = runHFileCommand(t, "info", "--json", path)
	require.NoError(t, err)
	var record map[string]any
	require.NoError(t, json.Unmarshal([]byte(out), &record))
	require.Subset(t, record, map[string]any{
		"version": "3.3", "compression": "SNAPPY", "bloom": "ROW", "checksum": "CRC32C", "cells": 2.0, "markers": 1.0,
		"first_row": `a\x00`, "last_row": "second", "min_timestamp": 0.0, "max_sequence": 4.0, "table": "pets",
	})
}

func TestHFileCommandsRefuseBadFiles(t *testing.T) {
	data := sampleHFile(t, hfile.Format{})
	damaged := saveHFile(t, bytes.Replace(data, []byte("second"), []byte("secund"), 1))
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "missing"): "no such file",
		t.TempDir():                           "not a regular file",
		saveHFile(t, nil):                     "is empty",
		saveHFile(t, data[:len(data)-1]):      "cut short",
		saveHFile(t, []byte("some text")):     "too few for an HFile",
		saveHFile(t, make([]byte, 10_000)):    "not an HFile",
		damaged:                               "block at offset 67: checksum mismatch",
	} {
		for _, command := range []string{"dump", "info"} {
			_, err := runHFileCommand(t, command, path)
			require.ErrorContains(t, err, want)
			require.ErrorContains(t, err, path)
		}
	}
	out, _ := runHFileCommand(t, "dump", damaged)
	require.Equal(t, sampleHFileLine, out, "the cells before the damage are printed")
}
