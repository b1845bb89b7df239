# shellcheck shell=bash disable=SC2034
# Installing and building, for the scripts one folder up. Sourcing this moves to the repository root.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

BUILD_PACKAGES=(
  ca-certificates ccache cmake g++ ninja-build pkg-config python3 python3-venv
  libabsl-dev libcli11-dev libfmt-dev libgloo-dev libhwy-dev libjemalloc-dev libopenblas-dev
  libspdlog-dev libxxhash-dev libzip-dev nlohmann-json3-dev
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
  prometheus-cpp-dev libcivetweb-dev libcurl4-openssl-dev libssl-dev zlib1g-dev
)
TEST_PACKAGES=(libgtest-dev openssl)
# What some end-to-end tests need, and skip without.
PEER_PACKAGES=(
  libopenblas0-openmp prometheus ruby ruby-grpc
  golang-go golang-google-grpc-dev golang-google-protobuf-dev protoc-gen-go protoc-gen-go-grpc
  golang-github-golang-protobuf-1-5-dev
)
DEB_PACKAGES=(dpkg-dev file)
LLVM=22

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

list_requirements() {
  cat >&2 <<'END'
Packages are installed by these scripts on Debian 12, Ubuntu 24.04 and later. Elsewhere, install:
  g++ 12 or later, with OpenMP; CMake 3.25; Ninja; Python 3.10 with venv
  gRPC 1.51 for C++, with its protoc plugin; Protocol Buffers, with protoc
  Abseil; CLI11; fmt; Highway; jemalloc; libzip; nlohmann-json; OpenBLAS; OpenSSL;
  prometheus-cpp; spdlog; xxHash
  for the tests: GoogleTest, and the openssl command
  for clusters: Gloo; and between GPUs, NCCL
  for a GPU: the CUDA toolkit, 12 or later
Then run the script again with TENSORHOLD_SKIP_APT=1.
END
  exit 1
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  [[ -z ${TENSORHOLD_SKIP_APT:-} ]] || return 0
  command -v apt-get >/dev/null || list_requirements

  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "There is no sudo. As root, run: apt-get install ${missing[*]}"
    as_root=(sudo "${as_root[@]}")
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || say "some package lists could not be updated"
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null ||
    list_requirements
}

# Installs the client and scripts/requirements/NAME.txt into .venv, unless they are there already.
install_python() {
  local list=scripts/requirements/$1.txt stamp=.venv/installed-$1 wanted
  wanted=$(cat scripts/requirements/*.txt client/python/pyproject.toml <(pwd) | sha256sum)
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  say "installing Python packages into .venv"
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  .venv/bin/python -m pip install -q --disable-pip-version-check --no-compile \
    -e client/python -r "$list"
  echo "$wanted" >"$stamp"
}

# Puts the programs of scripts/requirements/tools.yml on the PATH, from conda-forge.
install_tools() {
  local list=scripts/requirements/tools.yml prefix=$PWD/build/tools
  if ! cmp -s "$list" "$prefix/installed"; then
    command -v micromamba >/dev/null || die "This needs micromamba, to install what $list lists."
    say "installing tools into build/tools"
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --file "$list"
    cp "$list" "$prefix/installed"
  fi
  PATH=$prefix/bin:$PATH
}

# Prints the CMake arguments for this machine's GPUs, if it has any: their own architectures, and
# NVIDIA's compiler from PyPI if the CUDA toolkit is not installed.
gpu_arguments() {
  local capabilities
  capabilities=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) || return 0
  # The kernels need Turing or later.
  capabilities=$(tr -d . <<<"$capabilities" | awk '/^[0-9]+$/ && $1 >= 75' | sort -u | paste -sd ';')
  [[ -n $capabilities ]] || return 0
  echo "-DCMAKE_CUDA_ARCHITECTURES=${CUDAARCHS:-$capabilities}"

  if ! command -v "${CUDACXX:-nvcc}" /usr/local/cuda/bin/nvcc >/dev/null; then
    install_python cuda >&2
    local toolkit
    toolkit=$(echo "$PWD"/.venv/lib/python3*/site-packages/nvidia/cu13)
    ln -sfn lib "$toolkit/lib64" # Where nvcc looks for the runtime.
    echo "-DCMAKE_CUDA_COMPILER=$toolkit/bin/nvcc"
  fi
}

# Configures build/, with any further CMake arguments. Compiling several files as one halves the
# time of a build from scratch.
configure() {
  local for_gpus arguments=()
  for_gpus=$(gpu_arguments)
  [[ -z $for_gpus ]] || mapfile -t arguments <<<"$for_gpus"
  cmake --preset release --log-level=WARNING -DCMAKE_UNITY_BUILD=ON "${arguments[@]}" "$@" >/dev/null
}

# Builds the given targets.
build() {
  say "building"
  cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
}

# Builds the given targets with Clang, under the preset asan or tsan.
build_sanitized() {
  install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "clang-$LLVM" "llvm-$LLVM" \
    "libclang-rt-$LLVM-dev" "libomp-$LLVM-dev"
  CC=clang-$LLVM CXX=clang++-$LLVM cmake --preset "$1" --log-level=WARNING \
    -DCMAKE_UNITY_BUILD=ON >/dev/null
  say "building with $1"
  cmake --build --preset "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:2}"
}

# Starts a server with the given flags, which stops when the script does. Sets `address`.
start_server() { start_program build/bin/tensorhold-server --listen 127.0.0.1:0 --log-level info "$@"; }

# The same, for the whole command.
start_program() {
  say "starting a server"
  log=$(mktemp)
  "$@" 2>"$log" &
  server=$!
  trap 'kill "$server" 2>/dev/null && wait "$server"; rm -f "$log"' EXIT
  until address=$(grep -oP 'listening on \K\S+' "$log"); do
    kill -0 "$server" 2>/dev/null || die "$(<"$log")"
    sleep 0.1
  done
  cat "$log" >&2
}
