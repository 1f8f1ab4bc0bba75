# From the root of the repository: docker build -f deploy/Dockerfile -t tensorreduce:0.2.0 .

FROM debian:13-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl xz-utils \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
# The compilers and libraries get a layer of their own, which a change of source leaves alone.
COPY tools/environment tools/
COPY tools/build/packages.txt tools/build/bazel_packages.txt tools/build/
RUN tools/environment tools/build/packages.txt && tools/environment tools/build/bazel_packages.txt
COPY . .
ARG BAZEL_FLAGS=--config=release
RUN tools/bazel --batch build $BAZEL_FLAGS //tools:release_archive \
    && tar -C /opt -xf bazel-bin/tools/release_archive.tar.xz

# No CUDA base image: the runtime is linked in, and the container toolkit mounts the driver.
FROM debian:13-slim
# A new volume that is mounted here takes this owner.
RUN install --directory --owner=65532 --group=65532 /var/lib/tensorreduce
# For reducectl --tls.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /opt/tensorreduce /opt/tensorreduce
ENV PATH=/opt/tensorreduce/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    REDUCED_LISTEN=0.0.0.0:50051 \
    XDG_STATE_HOME=/var/lib
# The default --state-dir lies in it. A server that can't write there still takes stateless calls.
VOLUME /var/lib/tensorreduce
USER 65532:65532
EXPOSE 50051
ENTRYPOINT ["reduced"]
