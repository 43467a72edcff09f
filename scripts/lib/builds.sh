# shellcheck shell=bash
# For checks that build a copy of the project. Source it from the checkout's root.

checkout=$PWD
checkout_target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# Points Cargo at a second target folder, which holds built dependencies and nothing of ours. In the
# checkout's folder, Cargo would take a copy of a crate for the original, and either skip the build
# or overwrite the checkout's. All copies share the second folder, so that a dependency which they
# need with other features is built once. It stays locked until this shell or subshell ends.
use_built_dependencies() {
  local folder=$checkout_target/copies lock
  mkdir -p "$folder"
  exec {lock}>"$folder/lock"
  flock "$lock"
  if [ ! -d "$folder/debug" ]; then
    # Renamed into place, so that an interrupted copy is never used.
    rm -rf "$folder/partial" && mkdir "$folder/partial"
    (cd "$checkout_target/debug" &&
      find .fingerprint build deps -mindepth 1 -maxdepth 1 ! -name '*fencepost*' ! -name 'it-*' \
        -exec cp -a --reflink=auto --parents --target-directory="$folder/partial" {} +) || return
    mv "$folder/partial" "$folder/debug"
  fi
  export CARGO_TARGET_DIR=$folder CARGO_INCREMENTAL=0
  delete_our_builds
}

delete_our_builds() {
  rm -rf "$checkout_target"/copies/{package,debug/{examples,{.,.fingerprint,build,deps}/*fencepost*}}
}

# Copies the checkout into a new folder, with changes that are not committed, and nothing built.
copy_working_tree() {
  mkdir -p "$1"
  git ls-files -z --cached --others --exclude-standard |
    tar --create --null --ignore-failed-read --files-from=- | tar --extract --directory "$1"
}

promised_rust_version() {
  sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$checkout/Cargo.toml"
}

# Prints a code block of the manual: example PAGE NAME.
example() {
  sed -n "/^<!-- test: $2 -->$/,/^\`\`\`$/p" "$checkout/$1" | sed '1,2d;$d' | grep .
}

fail() {
  echo "$0: $*" >&2
  exit 1
}
