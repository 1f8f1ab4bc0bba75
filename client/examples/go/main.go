// Calls tensorreduce with nothing but the code that protoc generates from reduce.proto, and with
// gRPC's stock limit of 4 MiB a message.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	pb "example/reducepb"
)

const chunkBytes = 1 << 20

// rowSums sends a small tensor, written as numbers, in one message.
func rowSums(ctx context.Context, client pb.ReduceServiceClient) ([]float64, error) {
	response, err := client.Reduce(ctx, &pb.ReduceRequest{
		Input: &pb.Tensor{
			Dtype:  pb.DataType_DATA_TYPE_FLOAT32,
			Shape:  []int64{2, 3},
			Values: []float64{1, 2, 3, 4, 5, 6},
		},
		Reduction: &pb.Reduction{Op: pb.Op_OP_SUM, Dims: []int32{1}},
	})
	return response.GetOutput().GetValues(), err
}

// cumsum streams little-endian float64s of any number, and returns their running sum likewise.
func cumsum(ctx context.Context, client pb.ReduceServiceClient, input []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.Stream(ctx)
	if err != nil {
		return nil, err
	}
	header := &pb.StreamHeader{Request: &pb.StreamHeader_Scan{Scan: &pb.ScanRequest{
		Op: pb.Op_OP_SUM,
		Input: &pb.Tensor{
			Dtype:   pb.DataType_DATA_TYPE_FLOAT64,
			Shape:   []int64{int64(len(input) / 8)},
			Storage: &pb.Tensor_StreamedBytes{StreamedBytes: int64(len(input))},
		},
	}}}

	// Without eager_output the server sends nothing yet, so it is safe to write everything first.
	err = stream.Send(&pb.StreamRequest{Content: &pb.StreamRequest_Header{Header: header}})
	for err == nil && len(input) > 0 {
		chunk := input[:min(chunkBytes, len(input))]
		input = input[len(chunk):]
		err = stream.Send(&pb.StreamRequest{Content: &pb.StreamRequest_Chunk{Chunk: chunk}})
	}
	// io.EOF means that the server has ended the call, and Recv will say why.
	if err != nil && err != io.EOF {
		return nil, err
	}
	if err := stream.CloseSend(); err != nil {
		return nil, err
	}

	var output []byte
	for {
		response, err := stream.Recv()
		if err == io.EOF {
			// Only now do the chunks count.
			return output, nil
		}
		if err != nil {
			return nil, err
		}
		output = append(output, response.GetChunk().GetData()...)
	}
}

// tokenFile is the path of a file that holds a token alone. It is read for each call, so the token
// may be rotated.
type tokenFile string

func (path tokenFile) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := os.ReadFile(string(path))
	return map[string]string{"authorization": "Bearer " + strings.TrimSpace(string(token))}, err
}

// RequireTransportSecurity has gRPC refuse to send the token in plain text.
func (tokenFile) RequireTransportSecurity() bool { return true }

// transport is plain text without a CA, and mutual TLS with a certificate.
func transport(caFile, certFile, keyFile string) (grpc.DialOption, error) {
	if caFile == "" && certFile == "" {
		// Newer releases of gRPC prefer NewClient and credentials/insecure, which Debian 12's lacks.
		return grpc.WithInsecure(), nil
	}
	roots, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("-tls-ca: %w", err)
	}
	// Without RootCAs it would trust the system's.
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(roots) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	if certFile != "" {
		// Read for each connection, so they may be rotated.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
			return &certificate, err
		}
	}
	return grpc.WithTransportCredentials(credentials.NewTLS(config)), nil
}

func main() {
	address := flag.String("server", "127.0.0.1:50051", "the server's HOST:PORT")
	count := flag.Int("count", 2_000_000, "how many numbers to stream")
	caFile := flag.String("tls-ca", "", "use TLS, and trust the CAs in this file")
	certFile := flag.String("tls-cert", "", "a client certificate, for mutual TLS")
	keyFile := flag.String("tls-key", "", "its key")
	token := flag.String("token-file", "", "send the token in this file; needs -tls-ca")
	flag.Parse()
	if *count < 1 {
		log.Fatal("-count must be 1 or more")
	}

	security, err := transport(*caFile, *certFile, *keyFile)
	if err != nil {
		log.Fatal(err)
	}
	// Without pings, a call to a server that has frozen or vanished waits until its deadline.
	pings := keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 20 * time.Second}
	options := []grpc.DialOption{security, grpc.WithNoProxy(), grpc.WithKeepaliveParams(pings)}
	if *token != "" {
		options = append(options, grpc.WithPerRPCCredentials(tokenFile(*token)))
	}
	connection, err := grpc.Dial(*address, options...)
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()
	client := pb.NewReduceServiceClient(connection)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()

	sums, err := rowSums(ctx, client)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("row sums:", sums)

	var input []byte
	for i := 1; i <= *count; i++ {
		input = binary.LittleEndian.AppendUint64(input, math.Float64bits(float64(i)))
	}
	output, err := cumsum(ctx, client, input)
	if err != nil {
		log.Fatal(err)
	}
	last := math.Float64frombits(binary.LittleEndian.Uint64(output[len(output)-8:]))
	fmt.Printf("running sums: %d, the last %.0f\n", len(output)/8, last)
}
