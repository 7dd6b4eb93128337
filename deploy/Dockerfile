# From the root of a clone: docker build -f deploy/Dockerfile -t sluice .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -X main.release=$VERSION" -o /out/sluice ./cmd/sluice && \
    mkdir /out/data

FROM scratch
# The authorities that webhooks and token endpoints are checked against.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sluice /usr/local/bin/sluice
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# The folder is below the volume's root, which the broker may not own and so could not make private.
ENV PATH=/usr/local/bin SLUICE_DATA=/data/sluice SLUICE_LISTEN=0.0.0.0
VOLUME /data
EXPOSE 1883 5672 8000 8008 8080 8672 9000 55003 55555
ENTRYPOINT ["sluice"]
CMD ["serve"]
