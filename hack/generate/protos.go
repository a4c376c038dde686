package main

import (
	"context"
	"errors"
	"os"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/pluginpb"
)

func protos() error {
	return errors.Join(compileProto("guest/internal/sandboxd/wire/sandboxd.proto"), compileProto("guest/internal/envd/wire/envd.proto"))
}

// compileProto does the work of protoc and protoc-gen-go with libraries, so that neither has to be installed.
func compileProto(path string) error {
	compiler := protocompile.Compiler{
		Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{}), SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(context.Background(), path)
	if err != nil {
		return err
	}
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: []string{path}, Parameter: new("paths=source_relative")}
	for i := range compiled[0].Imports().Len() {
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(compiled[0].Imports().Get(i)))
	}
	request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(compiled[0]))
	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	file := plugin.FilesByPath[path]
	source, err := gengo.GenerateFile(plugin, file).Content()
	if err != nil {
		return err
	}
	return os.WriteFile(file.GeneratedFilenamePrefix+".pb.go", source, 0o644)
}
