package clientservice_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
)

// tryAggregate reads the named columns of family f, or all.
func (c caller) tryAggregate(method, interpreter string, qualifiers ...string) (*pb.AggregateResponse, error) {
	column := &pb.Column{Family: []byte("f")}
	for _, q := range qualifiers {
		column.Qualifier = append(column.Qualifier, []byte(q))
	}
	request := encoded(c.t, &pb.AggregateRequest{
		InterpreterClassName: new("org.apache.hadoop.hbase.client.coprocessor." + interpreter + "ColumnInterpreter"),
		Scan:                 &pb.Scan{Column: []*pb.Column{column}},
	})
	var response pb.CoprocessorServiceResponse
	var answer pb.AggregateResponse
	_, err := c.call("ExecService", &pb.CoprocessorServiceRequest{Region: c.region, Call: &pb.CoprocessorServiceCall{
		Row: []byte{}, ServiceName: new("AggregateService"), MethodName: &method, Request: request,
	}}, &response)
	require.NoError(c.t, proto.Unmarshal(response.GetValue().GetValue(), &answer))
	return &answer, err
}

// aggregate spells the numbers of an answer, and its count of rows.
func (c caller) aggregate(method, interpreter string, qualifiers ...string) string {
	answer, err := c.tryAggregate(method, interpreter, qualifiers...)
	require.NoError(c.t, err)
	var words []string
	for _, part := range answer.FirstPart {
		switch interpreter {
		case "Long":
			var m pb.LongMsg
			require.NoError(c.t, proto.Unmarshal(part, &m))
			words = append(words, fmt.Sprint(m.GetLongMsg()))
		case "Double":
			words = append(words, fmt.Sprint(math.Float64frombits(binary.LittleEndian.Uint64(part[1:]))))
		default:
			require.Equal(c.t, []byte{0, 0, 0, 2}, part[2:6], "the scale")
			unscaled := int64(int8(part[6]))
			for _, b := range part[7:] {
				unscaled = unscaled<<8 | int64(b)
			}
			words = append(words, fmt.Sprintf("%.2f", float64(unscaled)/100))
		}
	}
	if answer.SecondPart != nil {
		words = append(words, fmt.Sprintf("rows=%d", binary.BigEndian.Uint64(answer.SecondPart)))
	}
	return strings.Join(words, " ")
}

func longOf(n int64) string     { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }
func doubleOf(d float64) string { return longOf(int64(math.Float64bits(d))) }
func decimalOf(unscaled int64, scale int32) string {
	return longOf(int64(scale))[4:] + longOf(unscaled)
}

func TestAggregates(t *testing.T) {
	c := startTable(t)
	c.mutate(putOf("1", "f:a="+longOf(3), "f:b="+longOf(-5), "f:d="+doubleOf(0), "f:text=no"))
	c.mutate(putOf("2", "f:a="+longOf(4), "f:b="+longOf(10), "f:d="+doubleOf(math.Copysign(0, -1)), "f:e="+doubleOf(-2.5)))
	c.mutate(putOf("3", "f:a=short", "f:n="+doubleOf(math.NaN()), "f:e="+doubleOf(-1)))
	for call, want := range map[string]string{
		"GetMin Long a b":    "-5",
		"GetMax Long a b":    "10",
		"GetSum Long a b":    "12",
		"GetAvg Long a":      "7 rows=3",
		"GetAvg Long b":      "5 rows=2",
		"GetStd Long a b":    "12 200 rows=3",
		"GetMedian Long a":   "7 0",
		"GetMedian Long b a": "7 5",
		"GetMedian Long z":   "0 0",
		"GetMax Long text":   "",
		"GetStd Long z":      "",
		"GetMin Double d":    "-0",
		"GetMax Double d":    "0",
		"GetMax Double e":    "-1",
		"GetMin Double e n":  "-2.5",
		"GetMax Double e n":  "NaN",
		"GetStd Double e":    "-3.5 7.25 rows=2",
	} {
		words := strings.Fields(call)
		require.Equal(t, want, c.aggregate(words[0], words[1], words[2:]...), call)
	}
	c.requireRefusal(exception.DoNotRetry, "coprocessor.MyColumnInterpreter")(c.tryAggregate("GetSum", "My"))
	c.requireRefusal(exception.UnknownProtocol, "AggregateService.GetMode")(c.tryAggregate("GetMode", "Long"))
}

func TestAggregatesRoundDecimals(t *testing.T) {
	c := startTable(t)
	for value, want := range map[string]string{
		decimalOf(1005, 3): "1.00", decimalOf(1015, 3): "1.02", decimalOf(-1015, 3): "-1.02", decimalOf(-10051, 4): "-1.01",
		decimalOf(5, 3): "0.00", decimalOf(6, 3): "0.01", decimalOf(128, 2): "1.28", decimalOf(-128, 2): "-1.28",
		decimalOf(-7, -2): "-700.00", decimalOf(7, math.MaxInt32): "0.00",
	} {
		c.mutate(putOf("r", "f:q="+value))
		require.Equal(t, want, c.aggregate("GetSum", "BigDecimal"))
	}
	c.mutate(putOf("r", "f:q="+decimalOf(-125, 2)))
	require.Equal(t, "-1.25 1.56 rows=1", c.aggregate("GetStd", "BigDecimal"))
	for value, cause := range map[string]string{"abc": "at least 5 bytes", decimalOf(1, math.MinInt32): "exponent"} {
		c.mutate(putOf("r", "f:q="+value))
		_, err := c.tryAggregate("GetSum", "BigDecimal")
		require.Regexp(t, "row r, column f:q: .*"+cause, err)
	}
}

func TestAnAggregateTakesARowOfManyPagesAsOne(t *testing.T) {
	const columns = 20_000
	c, cells := startTable(t), make([]string, columns)
	for i := range cells {
		cells[i] = fmt.Sprintf("f:%d=%s", i, longOf(1))
	}
	c.mutate(putOf("a", cells...))
	c.mutate(putOf("b", cells...))
	c.flush()
	require.Equal(t, fmt.Sprint(2*columns, 2*columns*columns, " rows=2"), c.aggregate("GetStd", "Long"))
}
