# Its context has the unpacked archives of `make dist`, in the folders amd64 and arm64.
# Only the first stage runs anything, so another processor's image needs no emulator.
FROM --platform=$BUILDPLATFORM debian:13-slim AS files
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && mkdir /data

# It has a shell, which the host needs to watch over stdio servers.
FROM debian:13-slim
ARG TARGETARCH
COPY --from=files /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=files --chown=65532:65532 /data /data
COPY $TARGETARCH/packhost /usr/local/bin/
COPY $TARGETARCH/LICENSE $TARGETARCH/NOTICE /usr/share/doc/packhost/
USER 65532:65532
ENV HOME=/data
WORKDIR /data
VOLUME /data
EXPOSE 7420
ENTRYPOINT ["packhost"]
CMD ["serve"]
