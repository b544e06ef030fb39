ARG BASE=docker.io/library/debian:12-slim

FROM $BASE AS build
WORKDIR /root/warmroute
COPY scripts/setup scripts/onnxruntime scripts/
COPY scripts/packages scripts/packages
RUN scripts/setup build package image && scripts/onnxruntime build/onnxruntime
COPY . .
RUN make package

# For `docker build --target packages --output FOLDER .`
FROM scratch AS packages
COPY --from=build /root/warmroute/build/packages /

FROM $BASE
# Such as python3, for --callbacks with a Python handler.
ARG EXTRA_PACKAGES=
RUN --mount=type=bind,from=build,source=/root/warmroute/build/packages,target=/mnt \
    groupadd --gid 10001 warmroute \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/warmroute --shell /usr/sbin/nologin warmroute \
 && install -d -m 770 -o warmroute -g root /var/lib/warmroute \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      /mnt/*.deb libcap2-bin $EXTRA_PACKAGES \
 && install -D /usr/bin/setpriv /usr/libexec/warmroute/setpriv \
 && setcap cap_net_bind_service=p /usr/libexec/warmroute/setpriv \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /root/warmroute/build/onnxruntime /usr/lib/warmroute
COPY deploy/container/vllm-router /usr/local/bin/

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV HOME=/var/lib/warmroute
WORKDIR /var/lib/warmroute
EXPOSE 8001
ENTRYPOINT ["/usr/local/bin/vllm-router"]
