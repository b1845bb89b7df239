// Uploads two arrays in chunks, averages them on the server, and downloads the result.
//
//	go mod init example && go generate && go mod tidy && go run . [ADDRESS]
package main

//go:generate protoc -I ../../proto --go_out=. --go-grpc_out=. tensorhold/v1/tensorhold.proto

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"google.golang.org/grpc"

	pb "example/tensorhold/v1"
)

const (
	count      = 3_000_000
	chunkBytes = 1 << 20
)

func upload(ctx context.Context, hold pb.TensorholdServiceClient, name string, values []float32) error {
	var data bytes.Buffer
	if err := binary.Write(&data, binary.LittleEndian, values); err != nil {
		return err
	}
	stream, err := hold.Put(ctx)
	if err != nil {
		return err
	}
	spec := &pb.ArraySpec{Name: name, Dtype: pb.Dtype_DTYPE_FLOAT32, Shape: []int64{int64(len(values))}}
	err = stream.Send(&pb.PutRequest{Arrays: []*pb.ArraySpec{spec}})
	for err == nil && data.Len() > 0 {
		err = stream.Send(&pb.PutRequest{Data: data.Next(chunkBytes)})
	}
	// EOF means that the server has answered early, and its answer says why.
	if err == nil || err == io.EOF {
		_, err = stream.CloseAndRecv()
	}
	return err
}

func download(ctx context.Context, hold pb.TensorholdServiceClient, name string) ([]float32, error) {
	stream, err := hold.Get(ctx, &pb.GetRequest{Name: name})
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	for {
		message, err := stream.Recv()
		if err == io.EOF {
			values := make([]float32, data.Len()/4)
			return values, binary.Read(&data, binary.LittleEndian, values)
		}
		if err != nil {
			return nil, err
		}
		data.Write(message.Data)
	}
}

func operands(names ...string) (list []*pb.Operand) {
	for _, name := range names {
		list = append(list, &pb.Operand{Source: &pb.Operand_Name{Name: name}})
	}
	return list
}

func run(ctx context.Context, address string) error {
	connection, err := grpc.Dial(address, grpc.WithInsecure())
	if err != nil {
		return err
	}
	defer connection.Close()
	hold := pb.NewTensorholdServiceClient(connection)

	for name, value := range map[string]float32{"go/a": 1, "go/b": 5} {
		values := make([]float32, count)
		for i := range values {
			values[i] = value
		}
		if err := upload(ctx, hold, name, values); err != nil {
			return err
		}
	}

	weights := &pb.Attribute{Value: &pb.Attribute_Reals{Reals: &pb.RealList{Values: []float64{3, 1}}}}
	average := &pb.Op{
		Name:       "average",
		Inputs:     operands("go/a", "go/b"),
		Outputs:    operands("go/mean"),
		Attributes: map[string]*pb.Attribute{"weights": weights},
	}
	if _, err := hold.Execute(ctx, &pb.ExecuteRequest{Ops: []*pb.Op{average}}); err != nil {
		return err
	}

	mean, err := download(ctx, hold, "go/mean")
	if err != nil {
		return err
	}
	least, most := math.Inf(1), math.Inf(-1)
	for _, value := range mean {
		least, most = math.Min(least, float64(value)), math.Max(most, float64(value))
	}
	fmt.Printf("%d values, from %g to %g\n", len(mean), least, most)
	return nil
}

func main() {
	address := "127.0.0.1:50051"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	if err := run(context.Background(), address); err != nil {
		log.Fatal(err)
	}
}
