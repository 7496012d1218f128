//go:build outside

package differential

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
)

// unwrap returns the message in a filter's or comparator's envelope, or else m.
func unwrap(m proto.Message) proto.Message {
	var class string
	var data []byte
	switch envelope := m.(type) {
	case *pb.Filter:
		class, data = envelope.GetName(), envelope.SerializedFilter
	case *pb.Comparator:
		class, data = envelope.GetName(), envelope.SerializedComparator
	default:
		return m
	}
	kind, err := protoregistry.GlobalTypes.FindMessageByName(proto.MessageName(m).Parent().Append(protoreflect.Name(strings.TrimPrefix(class, filterpb.JavaPackage))))
	if err != nil {
		return m
	}
	inner := kind.New().Interface()
	if proto.Unmarshal(data, inner) != nil {
		return m
	}
	return inner
}

// describe spells a message on one line, with the filters in it opened.
func describe(m proto.Message) string {
	message := unwrap(m).ProtoReflect()
	var parts []string
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		if field := fields.Get(i); message.Has(field) {
			parts = append(parts, fmt.Sprintf("%s=%s", field.Name(), describeValue(message.Get(field))))
		}
	}
	return fmt.Sprintf("%s(%s)", message.Descriptor().Name(), strings.Join(parts, " "))
}

func describeValue(value protoreflect.Value) string {
	switch v := value.Interface().(type) {
	case []byte:
		return fmt.Sprintf("'%.40s'", cell.Escape(v))
	case protoreflect.Message:
		return describe(v.Interface())
	case protoreflect.List:
		var items []string
		for i := range v.Len() {
			items = append(items, describeValue(v.Get(i)))
		}
		return fmt.Sprint(items)
	}
	return value.String()
}
