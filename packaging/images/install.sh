#!/bin/bash
# usage: install.sh [--horovod cpu|cuda] [--pip REQUIREMENTS] PACKAGE_LIST...
#
# The setup of every recipe. Makes a conda environment in /opt/conda, in an image with micromamba.
set -euo pipefail

prefix=/opt/conda
channel=(--override-channels --channel "${CONDA_CHANNEL:-conda-forge}")

# Prints the package of Horovod for that processor, which decides the versions of PyTorch and MPI.
horovod_for() {
  local wanted="horovod=0.28.1=$1_mpi_openmpi*" found
  found=$(micromamba search --json "${channel[@]}" "$wanted") || return
  if [[ $found == *'"fn"'* ]]; then
    echo "$wanted"
  else
    echo "install.sh: this channel has no Horovod for Open MPI, so the image gets MPICH" >&2
    echo "${wanted/openmpi/mpich}"
  fi
}

if ! command -v micromamba >/dev/null; then
  echo "install.sh: the base image has no micromamba on its PATH" >&2
  exit 1
fi

# Downloads and indexes stay out of the image.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch MAMBA_ROOT_PREFIX=$scratch/mamba
export CONDA_PKGS_DIRS=${CONDA_PKGS_DIRS:-$scratch/packages}

packages=() requirements=
while (($# > 0)); do
  case $1 in
  --horovod)
    packages+=("$(horovod_for "$2")")
    shift
    ;;
  --pip) requirements=$2 && shift ;;
  *)
    listed=$(grep -v -e '^#' -e '^$' "$1")
    mapfile -t -O "${#packages[@]}" packages <<<"$listed"
    ;;
  esac
  shift
done

# An empty environment, which micromamba's own images have there already.
mkdir -p "$prefix/conda-meta"
micromamba install --yes --prefix "$prefix" "${channel[@]}" "${packages[@]}"
[[ -z $requirements ]] || "$prefix/bin/python" -m pip install --no-cache-dir -r "$requirements"
