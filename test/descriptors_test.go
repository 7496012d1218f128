//go:build outside

package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/minkedb/minke/internal/hbasetest"
	"github.com/minkedb/minke/internal/pb"
)

// TestDescriptors checks every message, field and enum value of internal/pb against HBase's jars,
// and the methods that docs/compatibility.md lists against their services.
func TestDescriptors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "descriptors")
	hbasetest.Run(t, 0, "java", hbasetest.Path("test/java/Descriptors.java"), path)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var set descriptorpb.FileDescriptorSet
	require.NoError(t, proto.Unmarshal(data, &set))
	// Some of the files import the protobuf library's own, which no message of ours uses.
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	require.NoError(t, err)

	t.Run("CompatibilityPage", func(t *testing.T) { checkCompatibilityPage(t, files) })

	check := descriptorCheck{t, files}
	ours := pb.File_minke_common_proto.Package()
	require.Greater(t, protoregistry.GlobalFiles.NumFilesByPackage(ours), 1)
	protoregistry.GlobalFiles.RangeFilesByPackage(ours, func(file protoreflect.FileDescriptor) bool {
		if !strings.HasPrefix(file.Path(), "minke/own") {
			check.scope(file.Messages(), file.Enums())
		}
		return true
	})

	// Clients choose filters and comparators by class name, so none may be missing.
	for _, name := range []string{"Filter.proto", "Comparator.proto"} {
		file, err := files.FindFileByPath(name)
		require.NoError(t, err)
		for i := range file.Messages().Len() {
			_, err := protoregistry.GlobalFiles.FindDescriptorByName(ours.Append(file.Messages().Get(i).Name()))
			require.NoError(t, err, file.Messages().Get(i).Name())
		}
	}
}

type descriptorCheck struct {
	t     *testing.T
	hbase *protoregistry.Files
}

// nameInPackage returns a descriptor's full name without its package.
func nameInPackage(d protoreflect.Descriptor) string {
	if d == nil {
		return ""
	}
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

func (c descriptorCheck) theirs(ours protoreflect.Descriptor) protoreflect.Descriptor {
	d, err := c.hbase.FindDescriptorByName(protoreflect.FullName("hbase.pb." + nameInPackage(ours)))
	require.NoError(c.t, err, ours.FullName())
	return d
}

func (c descriptorCheck) scope(messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) {
	for i := range enums.Len() {
		ours := enums.Get(i)
		require.Equal(c.t, enumNumbers(c.theirs(ours).(protoreflect.EnumDescriptor)), enumNumbers(ours), ours.FullName())
	}
	for i := range messages.Len() {
		ours := messages.Get(i)
		for j := range ours.Fields().Len() {
			field := ours.Fields().Get(j)
			require.Equal(c.t, fieldFacts(c.theirs(field).(protoreflect.FieldDescriptor)), fieldFacts(field), field.FullName())
		}
		// Optional fields may be left out, but a client rejects a message without a required one.
		required := c.theirs(ours).(protoreflect.MessageDescriptor).RequiredNumbers()
		require.Equal(c.t, required.Len(), ours.RequiredNumbers().Len(), "required fields of %s", ours.FullName())
		c.scope(ours.Messages(), ours.Enums())
	}
}

func enumNumbers(e protoreflect.EnumDescriptor) map[protoreflect.Name]protoreflect.EnumNumber {
	numbers := map[protoreflect.Name]protoreflect.EnumNumber{}
	for i := range e.Values().Len() {
		numbers[e.Values().Get(i).Name()] = e.Values().Get(i).Number()
	}
	return numbers
}

func fieldFacts(f protoreflect.FieldDescriptor) map[string]any {
	return map[string]any{
		"number": f.Number(), "label": f.Cardinality(), "kind": f.Kind(), "packed": f.IsPacked(),
		"default": f.Default().Interface(), "message": nameInPackage(f.Message()), "enum": nameInPackage(f.Enum()),
	}
}
