# shellcheck shell=bash
# What .ci/run and .ci/full share: their environment, and steps in the foreground and background.

export CI=true
# Lets a fresh clone use the objects that another checkout has left in the compiler's cache.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

tools=${XDG_CACHE_HOME:-$HOME/.cache}/pqkx/tools # What Debian does not package.
export PATH=$tools/bin:$PATH

install_tools() {
  [[ -x $tools/bin/buf ]] || micromamba create -qy -p "$tools" -c conda-forge buf grpcurl ruff
}

# After install_tools. Debian 12 has it only in the package of the server, which would start if
# it were installed.
install_promtool() (
  if [[ -x $tools/bin/promtool ]]; then return; fi
  apt-get update -qq
  package=$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" || return
  apt-get download -qq -o APT::Sandbox::User=root "$package"
  dpkg-deb --extract ./*.deb .
  install usr/bin/promtool "$tools/bin"
)

step() {
  echo "=== [$((SECONDS / 60)) min] $*"
  "$@"
}

# Starts a step in the background. `finish NAME` waits for it, and shows its output.
declare -A started=()
start() { # NAME COMMAND...
  mkdir -p build
  set -m # A process group of its own, so that all of it can be stopped.
  "${@:2}" </dev/null &>"build/$1.log" &
  started[$1]=$!
  set +m
}

finish() { # NAME
  local status=0
  wait "${started[$1]}" || status=$?
  unset "started[$1]"
  step cat "build/$1.log"
  return $status
}

stop_started() {
  local group
  for group in "${started[@]}"; do kill -- "-$group" 2>/dev/null || true; done
}
trap stop_started EXIT
