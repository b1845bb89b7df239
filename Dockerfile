# docker build --target cpu -t tensorhold:cpu .
# docker build --target gpu -t tensorhold:gpu .

# Each image that runs must have the distribution of the one that builds for it.
ARG CPU_BASE=debian:12-slim
ARG GPU_BUILD_BASE=nvidia/cuda:13.0.1-devel-ubuntu24.04
ARG GPU_BASE=nvidia/cuda:13.0.1-runtime-ubuntu24.04

FROM ${CPU_BASE} AS cpu-build
COPY . /source
RUN /source/deploy/image/build -DTENSORHOLD_CUDA=OFF

FROM ${GPU_BUILD_BASE} AS gpu-build
# Machine code for each generation from Turing on, and the newest as PTX for those to come.
ARG CUDA_ARCHITECTURES="75-real;80-real;90-real;100-real;110-real;120"
COPY . /source
RUN /source/deploy/image/build -DCMAKE_CUDA_ARCHITECTURES="${CUDA_ARCHITECTURES}"

FROM ${GPU_BASE} AS gpu
RUN --mount=type=bind,from=gpu-build,source=/package,target=/package /package/install
USER 10001:10001
ENV TENSORHOLD_LISTEN=0.0.0.0:50051 TENSORHOLD_HEALTH_LISTEN=0.0.0.0:50052 \
    TENSORHOLD_METRICS_LISTEN=0.0.0.0:9464 TENSORHOLD_DATA_DIR=/data
VOLUME /data
EXPOSE 50051 50052 9464
HEALTHCHECK --start-period=10m CMD ["tensorhold-server", "--check-health"]
ENTRYPOINT ["tensorhold-server"]

FROM ${CPU_BASE} AS cpu
RUN --mount=type=bind,from=cpu-build,source=/package,target=/package /package/install
USER 10001:10001
ENV TENSORHOLD_LISTEN=0.0.0.0:50051 TENSORHOLD_HEALTH_LISTEN=0.0.0.0:50052 \
    TENSORHOLD_METRICS_LISTEN=0.0.0.0:9464 TENSORHOLD_DATA_DIR=/data
VOLUME /data
EXPOSE 50051 50052 9464
HEALTHCHECK --start-period=10m CMD ["tensorhold-server", "--check-health"]
ENTRYPOINT ["tensorhold-server"]
