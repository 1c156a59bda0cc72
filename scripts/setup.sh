# shellcheck shell=bash
# Sourced by the other scripts. Each `need_…` finds a tool, or installs it and says so.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

CACHE=${DLQX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dlq-explorer}
CONDA=$(command -v micromamba || command -v mamba || command -v conda || true)
WASM=wasm32-unknown-unknown
mkdir -p "$CACHE"

say() { printf '==> %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

# conda_install NAME PACKAGE…: into $CACHE/NAME, once.
conda_install() {
  local prefix=$CACHE/$1
  shift
  [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
  say "Installing $* from conda-forge into $prefix"
  rm -rf "$prefix"
  "$CONDA" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/.packages"
}

# need_program PROGRAM DEBIAN_PACKAGE…
need_program() {
  local program=$1
  shift
  has "$program" || apt_install "$@"
}

apt_install() {
  has apt-get || fail "Install $*, then run this again."
  say "Installing $* with apt-get"
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq "$@" >&2
}

# A compiler that is new enough and can build the page.
has_usable_rust() {
  has rustc && [ "$(rustc --version | cut -d. -f2)" -ge 95 ] && [ -d "$(rustc --print target-libdir --target $WASM)" ]
}

need_rust() {
  [ "$(uname)" != Linux ] || need_program cc build-essential
  has_usable_rust && return
  # Only PATH is set: activating a conda environment would also swap the linker.
  if PATH=$CACHE/rust/bin:$PATH has_usable_rust; then
    export PATH=$CACHE/rust/bin:$PATH
    return
  fi
  if has rustup; then
    say "Adding the $WASM target with rustup"
    rustup target add $WASM >&2 && has_usable_rust && return
  fi
  [ -n "$CONDA" ] || fail "Rust 1.95 or later is needed: see https://rustup.rs, then run 'rustup update && rustup target add $WASM'."
  conda_install rust rust=1.96.0 rust-std-$WASM=1.96.0
  export PATH=$CACHE/rust/bin:$PATH
}

# What librdkafka is compiled with.
need_kafka_libraries() {
  [ "$(uname)" = Linux ] || return 0
  need_program make make
  pkg-config --exists openssl zlib 2>/dev/null || apt_install pkg-config libssl-dev zlib1g-dev
}

need_desktop_libraries() {
  [ "$(uname)" != Linux ] || pkg-config --exists webkit2gtk-4.1 2>/dev/null || apt_install pkg-config libwebkit2gtk-4.1-dev librsvg2-dev
}

# moto, DuckDB, the tests' workers and the Python linters, in $CACHE/python/bin.
need_python_tools() {
  local prefix=$CACHE/python
  cmp -s scripts/requirements.txt "$prefix/requirements.txt" && return
  need_program python3 python3
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  say "Installing scripts/requirements.txt into $prefix"
  python3 -m venv --clear "$prefix"
  "$prefix/bin/pip" install --quiet --no-compile --requirement scripts/requirements.txt >&2
  cp scripts/requirements.txt "$prefix/"
}

need_go() {
  has go && return
  [ -n "$CONDA" ] || fail "Install Go, then run this again."
  conda_install go go-nocgo
  export PATH=$CACHE/go/bin:$PATH
}

# The frameworks of testdata/workers/jobs. Their Node.js, their Python and River's worker are in $CACHE/workers/bin.
need_job_workers() {
  local prefix=$CACHE/workers source=testdata/workers/jobs
  need_program sidekiq ruby-sidekiq
  conda_install workers nodejs=22 python=3.12 pip
  if ! cmp -s $source/requirements.txt "$prefix/requirements.txt"; then
    "$prefix/bin/python" -m pip install --quiet --root-user-action ignore --requirement $source/requirements.txt >&2
    cp $source/requirements.txt "$prefix/"
  fi
  if ! cmp -s $source/package-lock.json $source/node_modules/.installed; then
    PATH=$prefix/bin:$PATH npm ci --prefix $source --no-audit --no-fund >&2
    cp $source/package-lock.json $source/node_modules/.installed
  fi
  need_go
  CGO_ENABLED=0 go build -C $source/river -buildvcs=false -o "$prefix/bin/river-shop"
}

# Kafka, Apicurio's schema registry and the programs of testdata/workers/java, in $CACHE/java.
need_java_workers() {
  local prefix=$CACHE/java source=testdata/workers/java part
  local plugin=org.apache.maven.plugins:maven-dependency-plugin:3.8.1
  need_program javac default-jdk-headless
  need_program mvn maven
  for part in broker shop; do
    ! cmp -s $source/$part/pom.xml "$prefix/$part/pom.xml" || continue
    say "Installing the jars of $source/$part from Maven Central into $prefix/$part"
    rm -rf "${prefix:?}/$part"
    mvn --batch-mode --quiet --file $source/$part/pom.xml $plugin:copy-dependencies -DoutputDirectory="$prefix/$part" >&2
    cp $source/$part/pom.xml "$prefix/$part/"
  done
  [ -d "$prefix/registry/lib" ] || (cd "$prefix" && mvn --batch-mode --quiet $plugin:unpack -DoutputDirectory=registry \
    -Dartifact=io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all -DmarkersDirectory=registry >&2)
  javac -Xlint:all,-path,-classfile -Werror -proc:none -cp "$prefix/shop/*" -d "$prefix/classes" $source/shop/src/shop/*.java
  cp $source/shop/src/application.properties "$prefix/classes/"
}

need_php_workers() {
  php -r 'exit((int) !(extension_loaded("amqp") && stream_resolve_include_path("Symfony/Component/Messenger")));' 2>/dev/null ||
    apt_install php-cli php-amqp php-psr-container \
      php-symfony-{amqp-messenger,error-handler,event-dispatcher,messenger,property-access,serializer}
}

# No test or script may reach a real account, or ask for instance credentials.
use_dummy_aws() {
  unset "${!AWS_@}"
  export AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=testkey AWS_SECRET_ACCESS_KEY=testsecret
  export AWS_REGION=us-east-1 AWS_ENDPOINT_URL=http://127.0.0.1:9000
  export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
}
