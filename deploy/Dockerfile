# From the root of the repository: docker build -f deploy/Dockerfile -t tensorreduce .

FROM debian:13-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl xz-utils \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
# The compilers and libraries get a layer of their own, which a change of source leaves alone.
COPY tools/environment tools/
COPY tools/build/packages.txt tools/build/
RUN tools/environment tools/build/packages.txt
COPY . .
RUN tools/bazel build --config=release //tools:release_archive \
    && tar -C /opt -xf bazel-bin/tools/release_archive.tar.xz

# No CUDA base image: the runtime is linked in, and the container toolkit mounts the driver.
FROM debian:13-slim
COPY --from=build /opt/tensorreduce /opt/tensorreduce
ENV PATH=/opt/tensorreduce/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 65532:65532
EXPOSE 50051
ENTRYPOINT ["reduced", "--listen", "0.0.0.0:50051"]
