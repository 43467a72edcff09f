# shellcheck shell=bash
# Sourced from the repository's root: puts this folder's Python packages on PATH.
venv=$PWD/tests/console/.venv
[ -d "$venv" ] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check -r tests/console/requirements.txt
export PATH=$venv/bin:$PATH NO_PROXY=127.0.0.1 no_proxy=127.0.0.1
