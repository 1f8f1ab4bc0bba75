"""Generates C++ messages and gRPC stubs with protoc."""

def cc_grpc_proto(name, src, **kwargs):
    """Declares `<name>_proto` (messages) and `<name>_grpc` (stubs).

    Args:
      name: the prefix of both targets.
      src: the .proto file, whose path below this package is its import path.
      **kwargs: passed to both libraries.
    """
    stem = src.removesuffix(".proto")
    native.genrule(
        name = name + "_protoc",
        srcs = [src, "@env//:bin/protoc", "@env//:bin/grpc_cpp_plugin"],
        outs = [stem + suffix for suffix in [".pb.h", ".pb.cc", ".grpc.pb.h", ".grpc.pb.cc"]],
        cmd = " ".join([
            "$(location @env//:bin/protoc) -I" + native.package_name(),
            "--plugin=protoc-gen-grpc=$(location @env//:bin/grpc_cpp_plugin)",
            "--cpp_out=$(RULEDIR) --grpc_out=$(RULEDIR) $(location {})".format(src),
        ]),
    )
    native.cc_library(
        name = name + "_proto",
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        includes = ["."],
        deps = ["@env//:protobuf"],
        **kwargs
    )
    native.cc_library(
        name = name + "_grpc",
        srcs = [stem + ".grpc.pb.cc"],
        hdrs = [stem + ".grpc.pb.h"],
        deps = [name + "_proto", "@env//:grpc"],
        **kwargs
    )
