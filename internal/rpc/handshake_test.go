package rpc

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
)

func TestHandlerLearnsOfItsClient(t *testing.T) {
	p := startServer(t).connect()
	p.send(request(0, "Who", string(encode(&pb.NameStringPair{Name: new("n"), Value: new("")}))))
	p.requireReply(0, string(encode(&pb.NameStringPair{Name: new("n"), Value: new("user")})))
	p.send(request(1, "Who", ""))
	p.requireFailure(1, exception.DoNotRetry, "cannot read NameStringPair")
}

func TestRegistryPreamble(t *testing.T) {
	p := startServer(t).dial([]byte("Regist"))
	p.requireReply(noCall, string(encode(&pb.GetConnectionRegistryResponse{ClusterId: new("the-id")})))
	p.requireEnd()
}

func TestSecureClientsAreToldToFallBack(t *testing.T) {
	s := startServer(t)
	for _, method := range []byte{authKerberos, authToken} {
		p := s.dial([]byte("Securi"))
		p.requireFailure(noCall, exception.SecurityNotEnabled, "")
		p.send([]byte("HBas\x00"), []byte{method}, sized([]byte("token")))
		require.Equal(t, []byte{0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 256 - 88}, p.read(8))
		p.send(connectionHeader(nil))
		p.requireServed()
	}
}

func TestBadHandshakesAreRefused(t *testing.T) {
	s := startServer(t)
	bystander := s.connect()
	with := func(change func(*pb.ConnectionHeader)) string { return preamble + string(connectionHeader(change)) }
	for _, c := range []struct {
		sent  string
		class exception.Class
		text  string
	}{
		{"GET / HTTP/1.1\r\n\r\n", exception.FatalConnection, "Expected HEADER="},
		{"HBas\x01\x50", exception.WrongVersion, "version 1"},
		{"HBas\x00\x60", exception.BadAuth, "0x60"},
		{preamble + "\xff\xff\xff\xff", exception.FatalConnection, "4294967295 bytes"},
		{preamble + "\x00\x00\x00\x01\xff", exception.FatalConnection, "connection header"},
		{with(func(h *pb.ConnectionHeader) { h.ServiceName = new("Other") }), exception.UnknownService, "Other"},
		{with(func(h *pb.ConnectionHeader) { h.CellBlockCodecClass = new("my.Codec") }), exception.UnsupportedCellCodec, "my.Codec"},
		{with(func(h *pb.ConnectionHeader) { h.CellBlockCompressorClass = new("my.Zip") }), exception.UnsupportedCompressor, "my.Zip"},
	} {
		// Clients send their first call without waiting, and must still get the reason.
		p := s.dial(slices.Concat([]byte(c.sent), request(1, "Echo", "")))
		p.requireFailure(noCall, c.class, c.text)
		p.requireEnd()
		bystander.requireServed()
	}
}
