# From the root of the source tree: docker build -f deployments/Dockerfile -t emco:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY src src
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -o /out/ ./src/tools/emco ./src/tools/emcoctl && mkdir /state

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ /usr/local/bin/
# A new volume takes this folder's owner.
COPY --from=build --chown=65532:65532 /state /var/lib/emco
USER 65532:65532
EXPOSE 9015 9031
ENTRYPOINT ["/usr/local/bin/emco"]
CMD ["--help"]
