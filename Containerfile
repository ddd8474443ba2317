# podman build -t keelson .    (or: docker build -f Containerfile -t keelson .)
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package keelson \
    && install -D target/release/keelson /out/keelson \
    && ln -s keelson /out/kube-apiserver

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE NOTICE /usr/share/doc/keelson/
# There is no entry point, so that the command may be `keelson` or `kube-apiserver`. It runs as root, as the image that
# it replaces does: kubeadm's keys are root's.
EXPOSE 6443
CMD ["keelson", "up", "--data-dir=/var/lib/keelson", "--bind-address=0.0.0.0"]
