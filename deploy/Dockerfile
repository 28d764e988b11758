# From the top of the checkout: docker build -f deploy/Dockerfile -t tfsystem:local .
FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# By name, so that no folder of keys gets into a layer.
COPY schemas schemas
COPY jobs jobs
COPY broker broker
COPY worker worker
COPY provider provider
COPY cmd cmd
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /tfsystem ./cmd/tfsystem

# A ProxyCommand needs a shell, and Compose's health check needs wget.
FROM alpine:3.22
# The data folder is open like /tmp, so that the image can run as whoever owns the keys.
RUN adduser -D -u 10001 tfsystem && install -d -m 1777 /var/lib/tfsystem
COPY --from=build /tfsystem /usr/local/bin/tfsystem
USER 10001
EXPOSE 4222 6222 9310
ENTRYPOINT ["tfsystem"]
