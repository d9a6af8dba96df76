# shellcheck shell=bash
# Builds the images that the chart's pods run on, for the tests of the installation.

CHECKOUT=$(realpath "${SELF%/*}/../..")

build_nginx_image() {
  local root=$DIR/build
  [[ -f $IMAGES/nginx/config.json ]] && return
  rm -rf "$root"
  build_base_system "$root" nginx openssl
  pack_image nginx "$root" '{"StopSignal": "SIGQUIT", "Env": ["PATH=/usr/sbin:/usr/bin"]}'
}

# Like the official image, it has Python and pip in /usr/local, and no compiled modules.
build_python_image() {
  local root=$DIR/build
  [[ -f $IMAGES/python/config.json ]] && return
  rm -rf "$root"
  build_base_system "$root"
  rm -rf "${root:?}/usr/local"
  conda_create "$root/usr/local" --relocate-prefix /usr/local --no-pyc "python=$PYTHON_VERSION" pip
  pack_image python "$root" '{"Cmd": ["python3"], "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", "LANG=C.UTF-8"]}'
}

# What the Dockerfile builds, on the image of Python above.
build_metaray_image() {
  local root=$DIR/build base=$IMAGES/metaray
  build_python_image
  # The last image has the dependencies compiled already.
  [[ -f $base/config.json ]] || base=$IMAGES/python
  rm -rf "$root"
  mkdir "$root"
  tar --extract --file "$base/layer.tar" --directory "$root"
  local python=$root/usr/local/bin/python
  local install=("$TOOLS/bin/uv" pip install --quiet --no-deps --link-mode copy --cache-dir "$DIR/cache/uv" --python "$python")
  "${install[@]}" --requirement "$CHECKOUT/requirements.lock"
  "${install[@]}" --reinstall-package metaray "$CHECKOUT"
  "$python" -m compileall -qq -j 0 -s "$root" -p / "$root/usr/local/lib/python$PYTHON_VERSION/site-packages"
  grep -rlIZ "$root" "$root/usr/local/bin" | xargs -0 sed -i "s|$root||"
  pack_image metaray "$root" '{
    "User": "65532:65532", "Entrypoint": ["metaray"], "Cmd": ["serve"],
    "Env": ["PATH=/usr/local/bin:/usr/bin", "PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1"]}'
}

# Runs from cmd_program, and reads its variables.
build_program_image() {
  local root=$DIR/build
  rm -rf "$root"
  build_base_system "$root"
  mkdir -p "$root${path%/*}"
  cp "$file" "$root$path"
  pack_image "program-${file##*/}" "$root" '{"User": "65532:65532", "Entrypoint": ["'"$path"'"], "Env": ["PATH=/usr/bin"]}'
}

cmd_nginx() {
  (($#)) || set -- docker.io/library/nginx:1.28
  provide_image build_nginx_image nginx "$@"
}

cmd_python() {
  (($#)) || set -- "docker.io/library/python:$PYTHON_VERSION-slim"
  provide_image build_python_image python "$@"
}

cmd_metaray() {
  (($#)) || set -- "metaray:$(sed -n 's/^version = "\(.*\)"$/\1/p' "$CHECKOUT/pyproject.toml")"
  provide_image build_metaray_image metaray "$@"
}

cmd_program() {
  [[ $# =~ ^[23]$ && -x $1 ]] || die "program needs an executable file, a NAME:TAG and, if you like, a path in the image"
  local file=$1 path=${3:-/usr/bin/${1##*/}}
  [[ $path =~ ^(/[A-Za-z0-9_][A-Za-z0-9._-]*)+$ ]] || die "not a plain, absolute path: $path"
  provide_image build_program_image "program-${file##*/}" "$2"
}
