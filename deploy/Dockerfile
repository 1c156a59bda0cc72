# From the repository's root: docker build --file deploy/Dockerfile --tag dlqx .
FROM rust:1.96-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package dlqx

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/dlqx dlqx
COPY --from=build /source/target/release/dlqx /usr/local/bin/dlqx
USER 10001
EXPOSE 7350
ENTRYPOINT ["dlqx"]
CMD ["serve", "--config", "/etc/dlqx/dlqx.toml", "--listen", "0.0.0.0:7350"]
